//! A webhook endpoint on loopback that records the requests that it gets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::shell::{Shell, eventually};

#[derive(Debug, Clone)]
pub struct Post {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
}

pub struct Webhook {
    pub address: String,
    posts: Arc<Mutex<Vec<Post>>>,
}

impl Webhook {
    /// Starts an endpoint that answers its first `failures` requests with an error.
    pub fn failing(failures: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let webhook = Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            posts: Arc::default(),
        };
        let posts = Arc::clone(&webhook.posts);
        std::thread::spawn(move || {
            for (index, stream) in listener.incoming().enumerate() {
                let mut stream = stream.unwrap();
                let post = read_post(&stream);
                posts.lock().unwrap().push(post);
                let status = if index < failures { 503 } else { 200 };
                let _ = write!(stream, "HTTP/1.1 {status} \r\ncontent-length: 0\r\n\r\n");
            }
        });
        webhook
    }

    /// Starts an endpoint, and sets it as this person's webhook.
    pub fn of(person: &Shell) -> Self {
        let webhook = Self::failing(0);
        person.set_notification_channels(&format!("webhook = '{}/hook'", webhook.address));
        webhook
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn await_posts(&self, count: usize) -> Vec<Post> {
        eventually(|| match self.posts() {
            enough if enough.len() >= count => Ok(enough),
            few => Err(few),
        })
    }

    /// The card and kind of each notification so far, oldest first. To be sure that none is still
    /// on its way, this causes one more notification and waits for it.
    pub fn notified(&self, person: &Shell) -> Vec<(i64, String)> {
        let last = person.start("true");
        let id = |post: &Post| post.body["id"].as_u64().unwrap() as usize;
        let marker = eventually(|| {
            let posts = self.posts();
            let marker = posts.iter().find(|post| post.body["card"] == last);
            marker.map(id).ok_or(posts)
        });
        let mut posts = self.await_posts(marker);
        posts.sort_by_key(id);
        let named = |post: &Post| {
            let kind = post.body["kind"].as_str().unwrap();
            (post.body["card"].as_i64().unwrap(), kind.to_owned())
        };
        posts[..marker - 1].iter().map(named).collect()
    }
}

fn read_post(stream: &TcpStream) -> Post {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head).unwrap() > "\r\n".len() {}
    let head = head.to_lowercase();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let body = reader.take(length.unwrap().parse().unwrap());
    let body = serde_json::from_reader(body).unwrap();
    Post { head, body }
}
