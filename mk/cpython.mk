.PHONY: test-corpus test-cpython

test-corpus: images ## Run every program of e2e/testdata and GLOVEBOX_CORPUS on both engines
	go test -count=1 -timeout 1h -run '_ProgramsGiveExpectedResults$$' ./e2e -whole-corpus

test-cpython: need-images ## Compare CPython's regression tests in the sandbox and in a baseline container
	go test -tags cpython -timeout 2h -parallel 4 -run '^TestCPython_' ./e2e
