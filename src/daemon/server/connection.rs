//! One Varlink connection: a task of its own, so that a slow client holds up nobody else.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::dispatcher::{self, Desk, Visit};
use crate::api::frames::{self, Reader};
use crate::api::varlink::{Request, Response};
use crate::daemon::engine::Peer;
use crate::daemon::inbox::{Kind, Lane, cost};
use crate::model::ids::Uid;
use crate::model::limits::REQUEST_BYTES;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;

/// A client that takes longer than this to finish a request, or to read a reply, is dropped.
const PATIENCE: Duration = Duration::from_secs(10);
/// After this many calls a connection is a script's, and its calls take turns as one whatever
/// cards they name.
const CALLS_OF_A_VERB: usize = 8;

pub async fn serve(desk: Arc<Desk>, _visit: Visit, mut stream: UnixStream) -> io::Result<()> {
    let credentials = stream.peer_cred()?;
    let uid = Uid(credentials.uid());
    let (input, mut output) = stream.split();
    let _seat = match desk.seat(uid) {
        Ok(seat) => seat,
        Err(refusal) => return respond(&mut output, Err(refusal).into()).await,
    };
    let mut cost = Duration::ZERO;
    let caller = cost::count(&mut cost, || dispatcher::peer(uid, credentials.pid()));
    let of_process = dispatcher::lane(uid, credentials.pid());
    let mut reader = Reader::new(BufReader::with_capacity(1024, input), REQUEST_BYTES);
    let mut calls = 0;
    while reader.has_more().await {
        let read = cost::count_async(&mut cost, reader.read::<Request>());
        let request = match timeout(PATIENCE, read).await? {
            Ok(request) => request,
            Err(error) => {
                let lane = dispatcher::lane(uid, "unreadable requests");
                desk.charge(lane, cost);
                desk.await_turn(lane).await;
                return respond(&mut output, Err(unreadable(&error)).into()).await;
            }
        };
        let is_oneway = request.oneway;
        calls += 1;
        let (lane, response) = match cost::count(&mut cost, || request.open()) {
            Err(response) => {
                desk.await_turn(of_process).await;
                (of_process, response)
            }
            Ok((call, claim)) => {
                let peer = Peer {
                    claim,
                    ..caller.clone()
                };
                let lane = match dispatcher::lane_of(&peer, &call) {
                    Lane {
                        kind: Kind::Call, ..
                    } if calls > CALLS_OF_A_VERB => of_process,
                    lane => lane,
                };
                desk.charge(lane, std::mem::take(&mut cost));
                let outcome = desk.ask(lane, peer, call, hung_up(&mut reader)).await?;
                (lane, outcome.into())
            }
        };
        if !is_oneway {
            cost::count_async(&mut cost, respond(&mut output, response)).await?;
        }
        desk.charge(lane, std::mem::take(&mut cost));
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
    timeout(PATIENCE, output.write_all(&frames::encode(&response)?)).await?
}
