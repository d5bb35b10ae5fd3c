FROM glovebox/python
RUN install-packages libpython3.13-testsuite
