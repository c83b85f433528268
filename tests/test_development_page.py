import os
import re
import shutil
import subprocess
import sys

from helpers import ROOT, query


def test_each_addition_is_one_new_file(tmp_path):
    for folder in ("harness", "problems"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    page = (ROOT / "docs" / "development.md").read_text(encoding="utf-8")
    for path, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, flags=re.DOTALL):
        (tmp_path / path).write_text(code, encoding="utf-8")
    (tmp_path / "new.toml").write_text('[[cases]]\nfamily = "shrinking"\nshape = "9x2"\nlog10_ratio = 3\n')
    environment = os.environ | {"PYTHONPATH": f"{tmp_path / 'harness'}{os.pathsep}{tmp_path / 'problems'}"}
    command = [sys.executable, "-m", "kappa2", "run", "--suite=new.toml", "--solver=lapack-qr", "--solver=scipy-pinv"]
    subprocess.run([*command, "--out=out"], cwd=tmp_path, env=environment, check=True, capture_output=True)
    found = query(tmp_path / "out", "SELECT family, solver, verdict FROM records WHERE quantity = 'largest_fitted'")
    assert sorted(found) == [("shrinking", "lapack-qr", "pass"), ("shrinking", "scipy-pinv", "pass")]
