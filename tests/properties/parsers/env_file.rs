//! A person's `env` file keeps its variables when Stib rewrites it, and any value reads back.

use stib::config::env_file::EnvFile;

fn parse(text: &str) -> std::io::Result<EnvFile> {
    EnvFile::parse("env".into(), text)
}

/// Takes `input` as the file, and also as a value to be set in it.
pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut file = parse(&text).unwrap_or_else(|_| parse("").unwrap());
    let mut expected = file.variables();
    assert!(expected.values().all(|value| !value.contains('\0')));
    // No variable can hold a NUL.
    let value = text.replace('\0', "");
    file.set("KEY", &value);
    expected.insert("KEY".into(), value);
    assert_eq!(parse(&file.text()).unwrap().variables(), expected);
}
