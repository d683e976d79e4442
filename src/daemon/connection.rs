//! One Varlink connection: a task of its own, so that a slow client holds up nobody else.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::timeout;

use super::engine::{CallId, Input, Peer};
use crate::api::frames::{self, Reader};
use crate::api::varlink::{Request, Response};
use crate::model::ids::Uid;
use crate::model::limits::REQUEST_BYTES;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::sys::process;
use crate::sys::shared::Shared;

/// A client that takes longer than this to finish a request, or to read a reply, is dropped.
const PATIENCE: Duration = Duration::from_secs(10);

type Outcome = Result<Value, Refusal>;

pub struct Connections {
    inputs: mpsc::Sender<Input>,
    each: usize,
    allowances: Shared<BTreeMap<Uid, Arc<Semaphore>>>,
    last_call: AtomicU64,
    unanswered: Shared<BTreeMap<CallId, oneshot::Sender<Outcome>>>,
}

impl Connections {
    pub fn new(inputs: mpsc::Sender<Input>, each: usize) -> Self {
        Self {
            inputs,
            each: each.min(Semaphore::MAX_PERMITS),
            allowances: Shared::default(),
            last_call: AtomicU64::new(0),
            unanswered: Shared::default(),
        }
    }

    pub fn reply(&self, call: CallId, outcome: Outcome) {
        if let Some(caller) = self.unanswered.lock().remove(&call) {
            // The caller may have hung up meanwhile.
            let _ = caller.send(outcome);
        }
    }

    pub async fn serve(self: Arc<Self>, mut stream: UnixStream) -> io::Result<()> {
        let credentials = stream.peer_cred()?;
        let uid = Uid(credentials.uid());
        let (input, mut output) = stream.split();
        let allowance = Arc::clone(
            self.allowances
                .lock()
                .entry(uid)
                .or_insert_with(|| Arc::new(Semaphore::new(self.each))),
        );
        let Ok(_permit) = allowance.try_acquire() else {
            return respond(&mut output, Err(Refusal::ConnectionLimit(self.each)).into()).await;
        };
        let ancestry = credentials.pid().and_then(process::ancestry);
        let mut reader = Reader::new(BufReader::with_capacity(1024, input), REQUEST_BYTES);
        while reader.has_more().await {
            let request: Request = match timeout(PATIENCE, reader.read()).await? {
                Ok(request) => request,
                Err(error) => return respond(&mut output, Err(unreadable(&error)).into()).await,
            };
            let is_oneway = request.oneway;
            let response = match request.open() {
                Err(response) => response,
                Ok((call, claim)) => {
                    let peer = Peer {
                        uid,
                        ancestry: ancestry.clone(),
                        claim,
                    };
                    self.ask(|id| Input::Call(id, peer, call), &mut reader)
                        .await?
                        .into()
                }
            };
            if !is_oneway {
                respond(&mut output, response).await?;
            }
        }
        Ok(())
    }

    async fn ask(
        &self,
        input: impl FnOnce(CallId) -> Input,
        reader: &mut Reader<BufReader<ReadHalf<'_>>>,
    ) -> io::Result<Outcome> {
        let id = CallId(self.last_call.fetch_add(1, Ordering::Relaxed));
        let (caller, outcome) = oneshot::channel();
        self.unanswered.lock().insert(id, caller);
        self.inputs
            .send(input(id))
            .await
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        tokio::select! {
            outcome = outcome => outcome.map_err(io::Error::other),
            () = hung_up(reader) => {
                self.unanswered.lock().remove(&id);
                let _ = self.inputs.send(Input::Hangup(id)).await;
                Err(io::ErrorKind::BrokenPipe.into())
            }
        }
    }
}

/// Returns once the client has closed both directions. One that only shut its writing side, as
/// `socat` does, still wants its reply.
async fn hung_up(reader: &mut Reader<BufReader<ReadHalf<'_>>>) {
    let has_more = reader.has_more().await;
    let stream: &UnixStream = reader.get_ref().get_ref().as_ref();
    if has_more
        || !stream
            .ready(Interest::WRITABLE)
            .await
            .is_ok_and(|ready| ready.is_write_closed())
    {
        std::future::pending().await
    }
}

fn unreadable(error: &io::Error) -> Refusal {
    match error.kind() {
        io::ErrorKind::FileTooLarge => Refusal::TooLong {
            what: "request",
            limit: REQUEST_BYTES,
            unit: "bytes",
        },
        _ => Refusal::Invalid(format!(
            "this is not a Varlink call ({}). Send one JSON object with `method` and `parameters`, then a NUL",
            shorten(&error.to_string(), 200)
        )),
    }
}

async fn respond(output: &mut WriteHalf<'_>, response: Response) -> io::Result<()> {
    timeout(PATIENCE, output.write_all(&frames::encode(&response)?)).await?
}
