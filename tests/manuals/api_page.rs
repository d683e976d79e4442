//! docs/api.md has every error code and Varlink method that the code has, and no other.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

const PAGE: &str = include_str!("../../docs/api.md");

fn matches(pattern: &str, text: &str) -> BTreeSet<String> {
    let pattern = Regex::new(pattern).unwrap();
    let found = pattern.captures_iter(text);
    found.map(|found| found[1].to_owned()).collect()
}

fn section(heading: &str) -> &'static str {
    let (_, rest) = PAGE.split_once(&format!("\n## {heading}\n")).unwrap();
    rest.split("\n## ").next().unwrap()
}

fn source(path: &Path) -> String {
    match path.read_dir() {
        Ok(files) => files.map(|file| source(&file.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

#[track_caller]
fn assert_same(in_code: &BTreeSet<String>, documented: &BTreeSet<String>) {
    let differing: Vec<_> = in_code.symmetric_difference(documented).collect();
    assert!(
        differing.is_empty(),
        "describe these in docs/api.md, or take them out of it: {differing:?}"
    );
}

#[test]
fn the_page_has_every_error_code() {
    let source = source(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let tables = String::from_iter(matches(r"(?s)fn code\(&self\)(.*?)\n    }\n", &source));
    let mut in_code = matches(r#""([A-Z_]+)""#, &tables);
    let made = r#"(?:(?:Failure|Problem|Self)::new\(\s*|code: |const (?:INVALID|NOT_FOUND): &str = )"([A-Z_]+)""#;
    in_code.extend(matches(made, &source));
    let documented = matches(r"\n\| `([A-Z_]+)`", section("Error codes"));
    assert_same(&in_code, &documented);
}

#[test]
fn the_page_has_every_varlink_method() {
    let in_code = matches(r"\nmethod (\w+)", stib::api::varlink::DESCRIPTION);
    assert_same(&in_code, &matches(r"`([A-Z]\w+)`", section("Varlink")));
}
