//! Which lines report a failure.

const STARTS: [&str; 10] = [
    "● ",
    "FAIL ",
    "--- FAIL",
    "error: ",
    "error[",
    "E   ",
    "e: ",
    "[ERROR] ",
    "* What went wrong",
    "1) ",
];
const PARTS: [&str; 4] = [": error", " error TS", "  error  ", " panicked at "];

pub fn is_error(line: &str) -> bool {
    let line = line.trim_start();
    line != "● Console"
        && (STARTS.iter().any(|start| line.starts_with(start))
            || PARTS.iter().any(|part| line.contains(part)))
}
