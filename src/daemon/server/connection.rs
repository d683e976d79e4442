//! Serves one Varlink connection, in its own task, so that a slow client delays nobody else.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::dispatcher::{self, Dispatcher, ShutdownGuard};
use crate::api::frames::{self, Reader};
use crate::api::varlink::{Request, Response};
use crate::daemon::engine::Peer;
use crate::daemon::inbox::{Origin, Priority, cost};
use crate::model::ids::Uid;
use crate::model::limits::REQUEST_BYTES;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;

/// A client that takes longer than this to finish a request, or to read a reply, is dropped.
const IO_TIMEOUT: Duration = Duration::from_secs(10);
/// After this many calls a connection is taken for a script's, and all its calls count as one
/// origin, whatever cards they name.
const SCRIPT_THRESHOLD_CALLS: usize = 8;

pub async fn serve(
    dispatcher: Arc<Dispatcher>,
    _shutdown_guard: ShutdownGuard,
    mut stream: UnixStream,
) -> io::Result<()> {
    let credentials = stream.peer_cred()?;
    let uid = Uid(credentials.uid());
    let (input, mut output) = stream.split();
    let _permit = match dispatcher.connection_permit(uid) {
        Ok(permit) => permit,
        Err(refusal) => return respond(&mut output, Err(refusal).into()).await,
    };
    let mut cost = Duration::ZERO;
    let caller = cost::count(&mut cost, || dispatcher::peer(uid, credentials.pid()));
    let of_process = dispatcher::call_origin(uid, credentials.pid());
    let mut reader = Reader::new(BufReader::with_capacity(1024, input), REQUEST_BYTES);
    let mut calls = 0;
    while reader.has_more().await {
        let read = cost::count_async(&mut cost, reader.read::<Request>());
        let request = match timeout(IO_TIMEOUT, read).await? {
            Ok(request) => request,
            Err(error) => {
                let origin = dispatcher::call_origin(uid, "unreadable requests");
                dispatcher.charge(origin, cost);
                dispatcher.throttle(origin).await;
                return respond(&mut output, Err(unreadable(&error)).into()).await;
            }
        };
        let is_oneway = request.oneway;
        calls += 1;
        let (origin, response) = match cost::count(&mut cost, || request.open()) {
            Err(response) => {
                dispatcher.throttle(of_process).await;
                (of_process, response)
            }
            Ok((call, claim)) => {
                let peer = Peer {
                    claim,
                    ..caller.clone()
                };
                let origin = match dispatcher::origin_of(&peer, &call) {
                    Origin {
                        priority: Priority::Call,
                        ..
                    } if calls > SCRIPT_THRESHOLD_CALLS => of_process,
                    origin => origin,
                };
                dispatcher.charge(origin, std::mem::take(&mut cost));
                let outcome = dispatcher
                    .ask(origin, peer, call, hung_up(&mut reader))
                    .await?;
                (origin, outcome.into())
            }
        };
        if !is_oneway {
            cost::count_async(&mut cost, respond(&mut output, response)).await?;
        }
        dispatcher.charge(origin, std::mem::take(&mut cost));
    }
    Ok(())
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
    timeout(IO_TIMEOUT, output.write_all(&frames::encode(&response)?)).await?
}
