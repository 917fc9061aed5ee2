from counterplay.cli import main

main()
