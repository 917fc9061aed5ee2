title: PowerShell started with an encoded command
status: test
tags:
  - attack.execution
  - attack.t1059.001
  - attack.t1027.010
logsource:
  product: windows
  category: process_creation
detection:
  selection:
    Image|endswith: '\powershell.exe'
    CommandLine|contains: ' -enc'
  condition: selection
level: medium
