import subprocess
import sys


def test_an_edit_to_a_helper_in_another_file_reaches_a_cached_kernel(tmp_path):
    header = "from counterplay.core.jit import bare_kernel, inlined\n"
    (tmp_path / "middle.py").write_text(
        f"{header}from deep import two\n@inlined\ndef one():\n    return two()"
    )
    (tmp_path / "top.py").write_text(
        f"{header}from middle import one\n@bare_kernel\ndef run():\n    return one()"
    )
    answers = []
    for value in (1, 22):
        (tmp_path / "deep.py").write_text(f"{header}@inlined\ndef two():\n    return {value}")
        command = [sys.executable, "-c", "import top; print(top.run())"]
        answers.append(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout)
    assert answers == ["1\n", "22\n"]
