//! Each file that fuzzing starts from passes its check. What fuzzing has found is among them.

use std::fs;

use super::parsers;

const SAMPLES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/properties/parsers/samples"
);

fn check_samples(target: &str, check: fn(&[u8])) {
    for file in fs::read_dir(format!("{SAMPLES}/{target}")).unwrap() {
        let path = file.unwrap().path();
        println!("{}", path.display());
        check(&fs::read(path).unwrap());
    }
}

#[test]
fn every_sample_passes_its_check() {
    check_samples("agent_lines", parsers::agent_lines::check);
    check_samples("env_file", parsers::env_file::check);
    check_samples("frames", parsers::frames::check);
    check_samples("gh_actions", parsers::gh_actions::check);
    check_samples("gh_pulls", parsers::gh_pulls::check);
    check_samples("log_excerpt", parsers::log_excerpt::check);
    check_samples("references_and_times", parsers::references_and_times::check);
}
