//! What tools print when they fail, and what only looks like it. The first rule that fits a line
//! decides. The patterns are those of [`super::pattern`], for a line without its indentation.

/// The kind of a line, from the most useful for explaining a failure to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The start of a test runner's report on a failed test.
    Test,
    /// The message of a failed test, which may be far below the start of its report.
    Assertion,
    /// An error from a compiler, a linter or a formatter.
    Diagnostic,
    /// A build tool's or a test runner's own account of why it failed.
    Summary,
    /// The name of a test or a check that failed.
    Verdict,
    /// A line that a Go test logged. It explains a failure only if that test goes on to fail.
    Note,
    /// An error in a common form, which a passing test or a tolerated command may print too.
    Error,
    /// Words that often describe a failure.
    Hint,
    /// A linter's warning, which some projects count as a failure.
    Warning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A sign of failure, which is shown with up to this many lines before and after it.
    Sign(Kind, usize, usize),
    /// Says nothing of the cause, whatever words it has.
    Nothing,
    /// Starts something else, so the context of an error does not reach across it.
    Boundary,
    /// A frame of a stack trace.
    Frame,
    /// Starts what a test printed, which lasts until an empty line.
    TestOutput,
    /// A Go test or package has passed, so what it logged explains nothing.
    GoTestPassed,
    /// A whole build or suite has passed, so the errors that it printed were tolerated.
    RunPassed,
}

use Kind::*;
use Meaning::*;

#[rustfmt::skip]
pub const RULES: &[(Meaning, &[&str])] = &[
    (RunPassed, &["test result: ok. *", "BUILD SUCCESSFUL*", "BUILD SUCCESS", "Build succeeded.",
        "Tests: # passed*", "Tests # passed*", "=~ # passed in *", "=~ # passed, # skipped in *"]),
    (GoTestPassed, &["--- PASS: *", "ok ~ #.#s*", "ok ~ (cached)*"]),
    (TestOutput, &["console.error", "console.warn", "console.log", "stderr | *", "stdout | *"]),
    // Tests that passed, whose names may be anything.
    (Boundary, &["✓ *", "✔ *", "√ *", "✅ *", "PASS *", "PASSED *", "(pass) *", "ok # *", "Passed ~ [*",
        "* ... ok", "* PASSED", "* PASSED [*", "*...Passed", "=== RUN *", "\\# Subtest: *"]),
    // Advice, and the sections that follow a report.
    (Boundary, &["\\* Try:", "-~ Captured *", "● Console", "⎯~[#/#]~", "Retry \\## *", "-> [Help #]",
        "[ERROR] -> [Help #]", "[ERROR] To see the full stack*", "=~ warnings summary *",
        "Deprecated Gradle features *", "note: run with `RUST_BACKTRACE*", "_~ coverage: *",
        "_~ summary _*", "attachment \\##: *"]),
    (Frame, &["at *:#*", "at *)", "at <anonymous>", "❯ *:#:#", "... # more", "#: 0x*", "#: ~::*",
        "#: ~_unwind", "from ~:#:in *", "\\# ~:#:in *", "\\## ~ (*)", "[ERROR] at *)"]),
    // Quoted source, and commands that a shell echoes.
    (Nothing, &["# |*", "#|*", "> # |*", "# │*", "+ *", "++ *", "raise *", "throw *", "echo *"]),
    // Other uses of Jest's bullet.
    (Nothing, &["● Validation Warning*", "● Deprecation Warning*", "● (SSG) *", "● /*", "● ~.service *"]),
    // What follows from any failure.
    (Nothing, &["Error: Process completed with exit code *", "Error: The operation was canceled.",
        "Error: The process '*' failed with exit code *", "error: could not compile *",
        "error: aborting due to *", "error: test failed, to rerun *", "error Command failed with exit *",
        "*ELIFECYCLE*", "npm ~ A complete log *", "npm error", "npm ERR!", "[ERROR]", "BUILD FAILED*",
        "FAILURE: Build *", "[ERROR] Re-run Maven *", "[ERROR] For more information *", "[ERROR] [Help #]*",
        "For more information about *", "Some errors have detailed *", "FAIL", "warning: build failed*",
        "not ok * \\# TODO*"]),

    // Jest, Vitest, Bun and Playwright.
    (Sign(Test, 1, 14), &["● *"]),
    (Sign(Test, 0, 14), &["FAIL * > *", "FAIL * [ * ]", "⎯~ Unhandled *", "⎯~ Uncaught *", "⎯~ Startup Error *",
        "error: expect(*", "#) * › *", "#) [~] *:#:# *"]),
    (Sign(Assertion, 1, 8), &["expect(~).*", "AssertionError*"]),
    // Mocha, RSpec, Minitest, PHPUnit, Pest, ExUnit, and Node's own runner.
    (Sign(Test, 0, 12), &["# failing", "Failures:", "Failure:", "#) Failure:", "#) Error:", "There was 1 failure:",
        "There were # failures:", "There was 1 error:", "There were # errors:", "FAILED Tests\\\\*", "#) test *(*)",
        "✖ failing tests:", "not ok # *"]),
    // pytest and unittest.
    (Sign(Test, 0, 2), &["_~ *test* ~_", "_~ *Test* ~_", "_~ ERROR * ~_"]),
    (Sign(Test, 0, 16), &["FAIL: ~ (~)*", "ERROR: ~ (~.~)", "Fatal Python error: *"]),
    (Sign(Assertion, 4, 8), &["E\\ \\ *"]),
    (Sign(Summary, 0, 2), &["FAILED ~::*", "ERROR ~.py*"]),
    // cargo test.
    (Sign(Test, 0, 6), &["---- * stdout ----"]),
    (Sign(Assertion, 0, 7), &["thread '*panicked at *", "thread '* has overflowed its stack"]),
    // go test, testify and Ginkgo.
    (Sign(Test, 4, 10), &["--- FAIL: *"]),
    (Sign(Test, 0, 10), &["• [FAILED]*", "• [PANICKED]*", "• Failure *", "panic: *", "WARNING: DATA RACE"]),
    (Sign(Assertion, 1, 8), &["Error Trace: *"]),
    (Sign(Note, 0, 3), &["~_test.go:#: *"]),
    // JUnit under Maven and Gradle, ScalaTest, and dotnet test.
    (Sign(Verdict, 4, 4), &["> Task * FAILED"]),
    (Sign(Test, 0, 10), &["*<<< FAILURE!*", "*<<< ERROR!*", "* > * FAILED", "* \\*\\*\\* FAILED \\*\\*\\**",
        "Failed * [*s]"]),
    (Sign(Summary, 0, 5), &["[ERROR] Failures:", "[ERROR] Errors:", "Failed tests:*", "Tests in error:"]),
    // GoogleTest, Catch2, Flutter, Swift, Foundry, Ansible and the sanitizers.
    (Sign(Test, 0, 8), &["~:#: Failure", "~:#: FAILED:", "#:# +#* [E]", "══╡ EXCEPTION CAUGHT *",
        "* recorded an issue *", "[FAIL: *", "[FAIL. *", "fatal: [*]: FAILED! *", "==#==ERROR: *"]),

    // gcc, clang, javac, swiftc, mypy, MSVC, C#, tsc and linkers.
    (Sign(Diagnostic, 1, 6), &["*:#: error:*", "*:#: fatal error:*", "*:#: Error:*", "*): error *", "*): error:*",
        "*): fatal error *", "* - error TS#*", "error TS#*", "~ : error *", "~ : fatal error *", "*: error ~#: *",
        "*:# - error: *", "*: undefined reference to *", "*: multiple definition of *", "~ld: error: *",
        "~ld: cannot find *", "Undefined symbols for *", "*: AAPT: error: *"]),
    // rustc, Kotlin, Go, Maven, sbt and CMake.
    (Sign(Diagnostic, 0, 10), &["error[~]: *", "CMake Error*"]),
    (Sign(Diagnostic, 0, 5), &["e: file:*", "e: /*", "e: ~.kt*", "e: [~] *", "~.go:#:#: *", "[ERROR] ~:[#,#] *", "[ERROR] ~:#:*", "[ERROR] ~: (#, #) *",
        "[error] ~:#:*", "[error] -- *"]),
    // ESLint, Stylelint, Ruff, Flake8, Pylint, markdownlint, Dart, ShellCheck and Bandit.
    (Sign(Diagnostic, 0, 5), &["#:# error *", "#:# Error: *", "#:# ✖ *", "~:#:#: ~# *", "~:#:#: ~#: *", "~:#:#: error *",
        "~:#* MD#/*", "~: line #, col #, Error - *", "error • *", "error - ~:#:# *", "In ~ line #:", ">> Issue: [*"]),
    // Next.js, webpack, esbuild, Vite and Rollup.
    (Sign(Diagnostic, 1, 8), &["Type error: *", "Module not found: *", "ERROR in *", "✘ [ERROR] *",
        "error during build:", "[!] *Error*", "~:#:#: ERROR: *"]),
    // Formatters.
    (Sign(Diagnostic, 0, 6), &["Diff in ~:#:", "Diff in * at line #:", "would reformat *", "Would reformat: *",
        "ERROR: * Imports are incorrectly sorted*"]),

    // Gradle, Maven, npm, Cargo, Terraform, pre-commit, and limits on coverage.
    (Sign(Summary, 0, 10), &["\\* What went wrong:", "[ERROR] Failed to execute goal *", "npm error code E*",
        "npm ERR! code E*", "│ Error: *", "\\# npm audit report"]),
    (Sign(Summary, 0, 2), &["Jest: * threshold *", "ERROR: Coverage for *", "FAIL Required test coverage *"]),
    (Sign(Summary, 0, 6), &["*...Failed", "Failed to compile*"]),
    (Sign(Verdict, 0, 6), &["✕ *", "✗ *", "✘ *", "× *", "✖ *", "(fail) *", "[FAIL]*", "[ FAILED ] *", "FAIL *",
        "FAIL: *", "FAILED *", "FAILED: *", "* FAILED", "* FAILED [*", "* [FAIL]", "*\\*\\*\\*Failed *"]),

    (Sign(Warning, 0, 3), &["#:# warning *", "#:# Warning: *", "warning • *", "info • *", "[warn] *"]),
    (Nothing, &["warning*", "Warning*", "WARN*", "[WARN*", "npm warn *", "npm WARN *", "w: *", "*: warning*",
        "*Warning: *", "note: *", "*: note: *", "*retrying*", "*Retrying*"]),

    (Sign(Error, 3, 6), &["~Error: *", "~Error [~]: *", "~Error (~): *", "~Exception: *", "~Exception", "Exception in thread *",
        "Unhandled exception*", "Caused by:*", "error: *", "error *", "Error *", "Error:", "Error! *", "ERROR*",
        "[ERROR]*", "[error]*", "fatal: *", "fatal error: *", "FATAL*", "Fatal*", "PHP Fatal *", "E: *", "npm error *", "npm ERR! *",
        "ERR_~ *", "❌*", "⨯ *", "~: error: *", "~: line #: *", "~: #: ~: not found", "*: command not found",
        "*: No such file or directory*", "*: Permission denied*", "*Segmentation fault*", "* (core dumped)*",
        "Killed", "Line |", "curl: (#) *", "~make: \\*\\*\\* *", "~make[#]: \\*\\*\\* *", "! [~ *rejected]*", "! [rejected]*"]),
];

/// Tried last, on the line in lower case.
#[rustfmt::skip]
pub const HINTS: &[&str] = &[
    "*error:*", "* error *", "*exception:*", "*failed *", "* failed", "*failed:*", "* failed.", "*failure:*",
    "*fatal:*", "*cannot *", "*can't *", "*could not *", "*couldn't *", "*unable to *", "* not found*",
    "*no such *", "*does not exist*", "* denied*", "*unauthorized*", "*forbidden*", "* refused*", "*timed out*",
    "*out of memory*", "*no space left*", "*invalid *", "*is required*", "*missing *", "*unexpected *",
];

impl Meaning {
    pub fn is_boundary(self) -> bool {
        matches!(self, Boundary | TestOutput | GoTestPassed | RunPassed)
    }
}
