//! Queueing a card's notification for each of its people.

use std::collections::BTreeSet;

use crate::daemon::engine::Engine;
use crate::model::card::Card;
use crate::model::delivery::buttons::Asked;
use crate::model::delivery::notification::{
    Appearance, Channel, Notification, NotificationKind, Outgoing, Reach, Receipt,
};
use crate::model::environment::Environment;
use crate::model::ids::Uid;
use crate::model::limits::NOTIFICATION_BYTES;
use crate::model::text::{clean, cut};
use crate::store::{Queued, StoreError};
use crate::sys;

impl Engine {
    /// `card` is as the whole change has left it, so a turn that has just begun counts.
    pub(crate) fn queue_notifications(
        &mut self,
        card: &Card,
        people: &BTreeSet<Uid>,
        (kind, text, reach): (NotificationKind, String, Reach),
    ) -> Result<(), StoreError> {
        if matches!(
            kind,
            NotificationKind::Parked | NotificationKind::OutOfWakes
        ) {
            tracing::warn!(card = card.id.0, "card {} {}", card.id, kind.words());
        }
        let (project, now) = (self.store.project(card.project)?, self.now);
        let text = cut(clean(&text), NOTIFICATION_BYTES);
        for &person in people.intersection(&project.members) {
            let id = self.ids.notification();
            let (mut appearance, mut receipt) = (Appearance::default(), Receipt::default());
            match (reach, kind) {
                (Reach::WebhookOnly, _) => {
                    receipt.reached.extend([Channel::Desktop, Channel::Ntfy]);
                }
                (_, NotificationKind::Success) => appearance = card.appearance_of_success(),
                (_, NotificationKind::NeedsAnswer) => {
                    appearance.asked = Asked::new(card, person, &text, || sys::secret().ok());
                }
                _ => {}
            }
            if appearance.asked.is_some() {
                // The listener shows it on the desktop.
                receipt.reached.insert(Channel::Desktop);
                self.listeners.add(id, (person, card.id), None, now.steady);
            }
            let outgoing = Outgoing {
                notification: Notification {
                    id,
                    at: now.wall,
                    kind,
                    card: card.id,
                    reference: project.card_reference(card.number),
                    title: card.title.clone(),
                    text: text.clone(),
                    done: card.is_done(),
                },
                project: project.id,
                environment: match person == card.owner {
                    true => card.setup.environment.clone(),
                    false => Environment::new(),
                },
                receipt,
                appearance,
                listener: None,
            };
            let queued = Queued {
                id,
                person,
                attempts: 0,
                due: now.steady,
            };
            self.store.save_notification(queued, &outgoing)?;
            self.one_shot_tasks.schedule_queue_check(now.steady);
        }
        Ok(())
    }
}
