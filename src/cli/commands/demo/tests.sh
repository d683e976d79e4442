#!/bin/sh
# The job of `stib demo`: a test suite that runs until the demo lets it fail.

echo "running 42 tests"
until [ -e finish ] || [ ! -e tests.sh ]; do sleep 0.1; done
echo "FAILED test_login.py::test_expiry - assert 401 == 200"
echo "1 failed, 41 passed"
exit 1
