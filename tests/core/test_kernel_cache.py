import tempfile

import pytest

from counterplay.core import kernel_cache


@pytest.mark.parametrize("planted", ["open to others", "a link"])
def test_kernels_are_not_loaded_from_a_folder_that_others_could_fill(tmp_path, monkeypatch, planted):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = kernel_cache._private_temporary_folder()
    if planted == "a link":
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    else:
        folder.chmod(0o777)
    with pytest.raises(PermissionError, match="not private"):
        kernel_cache._private_temporary_folder()
