//! `WatchCard` and `Unwatch`.

use serde_json::json;

use crate::api::by_kind::WatchSpec;
use crate::daemon::engine::calls::outcome::{Reply, reply};
use crate::daemon::engine::state::Engine;
use crate::model::access::Caller;
use crate::model::ids::WaitId;
use crate::model::wait::family::Family;

impl Engine {
    pub(crate) fn watch_card(
        &mut self,
        caller: Caller,
        card: Option<&str>,
        target: &str,
        spec: WatchSpec,
    ) -> Reply {
        // With `may_repeat`, a repeat is refused like any second watch on the same target.
        let (arming, card) = self.arm(caller, card, spec.on(target.into()), true)?;
        reply(json!({"watch": self.views().card_watch(&card, &arming.into_wait())?}))
    }

    pub(crate) fn unwatch(&mut self, caller: Caller, card: Option<&str>, id: WaitId) -> Reply {
        let reason = "the watch was removed";
        self.cancel_of_family(caller, card, (Family::CardWatch, id), reason)?;
        reply(json!({"id": id}))
    }
}
