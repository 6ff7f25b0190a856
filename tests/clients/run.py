"""Runs the tests of this folder, with the arguments of unittest, and counts them."""

import sys
import unittest
from pathlib import Path

arguments = ["run.py", "discover", "-v", "-s", str(Path(__file__).parent), "-p", "*_test.py", *sys.argv[1:]]
result = unittest.main(module=None, argv=arguments, exit=False).result
failed = len({getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors})
print(f"{max(result.testsRun - len(result.skipped) - failed, 0)} passed, {failed} failed")
sys.exit(failed > 0 or result.testsRun == 0)
