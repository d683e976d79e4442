//! A watch that Pi gives to the daemon.

use serde_json::json;

use crate::actions::pi::user::call;
use crate::actions::user::GitHubUser;
use crate::support::agents::real::RealAgent;
use crate::support::mocks::model::MockModel;
use crate::support::shell::{assert_has, eventually, quote};

#[test]
#[ignore = "needs real Pi and gh; run tests/real-system.sh"]
fn a_durable_watch_outlives_pi_and_resumes_its_session() {
    let user = GitHubUser::usual();
    let model = MockModel::start(&user, 0);
    RealAgent::Pi.set_up(&user, &model);
    user.run("stib setup pi");
    let prompt = quote(&call("", json!({"durable": true})));
    let said = user.run(&format!("PI_OFFLINE=1 PI_TELEMETRY=0 pi -p {prompt}"));
    assert_has(&said, "outlives Pi");
    assert_has(&said, "this session is card 1");
    let waiting = user.until_quiet(1);
    assert_eq!(waiting["waits"], 1);

    user.github.set_clock(60.0);
    let request = model.await_request("<stib-follow-up");
    assert_has(request["text"].as_str().unwrap(), "failure");
    assert_has(request["everything"].as_str().unwrap(), "outlives Pi");
    let resumed = user.until_quiet(1);
    assert_eq!(resumed["state"], "success");
    assert_eq!(resumed["conversation"], waiting["conversation"]);

    let status = quote(&call(
        "_status",
        json!({"watch_id": user.stib("actions status --card 1")["settled"][0]["watchId"]}),
    ));
    user.stib(&format!("send 1 {status}"));
    // The follow-up has the same log lines, so only the text after the status report's heading
    // counts.
    let report = eventually(|| {
        let requests = model.requests_with("");
        let mut texts = requests
            .iter()
            .filter_map(|request| request["everything"].as_str());
        let found = texts.find_map(|text| text.split_once(" settled: acme/widgets main@"));
        found
            .map(|(_, report)| report.to_owned())
            .ok_or("no report")
    });
    assert_has(&report, "|     gear 30 slipped");
}
