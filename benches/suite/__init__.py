"""The benchmark behind `benches/run`.

`main`, `rows` and `test_bed` run on the host. Every other module runs inside a container with real
systemd, a new one for each measurement.
"""
