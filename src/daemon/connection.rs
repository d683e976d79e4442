//! One Varlink connection: a task of its own, so that a slow client holds up nobody else.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::desk::{self, Desk, Visit};
use super::engine::Peer;
use crate::api::frames::{self, Reader};
use crate::api::varlink::{Request, Response};
use crate::model::ids::Uid;
use crate::model::limits::REQUEST_BYTES;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;

/// A client that takes longer than this to finish a request, or to read a reply, is dropped.
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn serve(desk: Arc<Desk>, _visit: Visit, mut stream: UnixStream) -> io::Result<()> {
    let credentials = stream.peer_cred()?;
    let uid = Uid(credentials.uid());
    let (input, mut output) = stream.split();
    let _seat = match desk.seat(uid) {
        Ok(seat) => seat,
        Err(refusal) => return respond(&mut output, Err(refusal).into()).await,
    };
    let caller = desk::peer(uid, credentials.pid());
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
                    claim,
                    ..caller.clone()
                };
                desk.ask(peer, call, hung_up(&mut reader)).await?.into()
            }
        };
        if !is_oneway {
            respond(&mut output, response).await?;
        }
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
