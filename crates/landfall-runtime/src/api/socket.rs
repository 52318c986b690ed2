//! Attach, exec and port-forward, over the API's WebSocket protocol.

use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use futures::{Sink, SinkExt, Stream, StreamExt};
use landfall_core::check::Refusal;
use landfall_core::logs::Channel;
use landfall_core::object::Object;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio_tungstenite::tungstenite::{self, Message};

use super::{Api, Error, Request};

const INPUT: u8 = 0;
const SIZE: u8 = 4;
const CLOSE: u8 = 255;
const FORWARD_BUFFER: usize = 64 << 10;

/// Send errors are ignored, because a lost connection also shows in [`Incoming`].
pub struct Outgoing {
    sink: Pin<Box<dyn Sink<Message, Error = tungstenite::Error> + Send>>,
    pub can_end_input: bool,
}

pub struct Incoming(Pin<Box<dyn Stream<Item = Result<Message, tungstenite::Error>> + Send>>);

pub enum Frame {
    Output(Channel, Bytes),
    /// The API server has read everything that was sent before the ping.
    Pong(Bytes),
    /// The server says that there is no more output.
    End,
    Lost(String),
}

impl Api {
    /// For an attach or an exec.
    pub async fn attach(&self, request: &Request, timeout: Duration) -> Result<(Outgoing, Incoming), Error> {
        let client = self.valid_client().await?;
        let request = request.to_http()?.map(|_| Vec::new());
        let connection = match tokio::time::timeout(timeout, client.connect(request)).await {
            Err(_) => return Err(self.on_timeout(&client, timeout).await),
            Ok(Ok(connection)) => connection,
            Ok(Err(kube::Error::Api(status))) if status.code == 401 => return Err(self.unauthenticated(&client).await),
            Ok(Err(kube::Error::Api(status))) => {
                let body = serde_json::to_vec(&status).unwrap_or_default();
                return Err(Error::Refused(Refusal::new(status.code, &body), None));
            }
            Ok(Err(error @ kube::Error::UpgradeConnection(_))) => return Err(Error::Untrusted(error.to_string())),
            Ok(Err(error)) => return Err(self.classify(&error)),
        };
        let can_end_input = connection.supports_stream_close();
        let (sink, stream) = connection.into_stream().split();
        Ok((Outgoing { sink: Box::pin(sink), can_end_input }, Incoming(Box::pin(stream))))
    }

    /// A connection to one port of a pod. It ends when either side closes.
    pub async fn forward_port(&self, request: &Request, timeout: Duration) -> Result<DuplexStream, Error> {
        let (mut outgoing, Incoming(mut incoming)) = self.attach(request, timeout).await?;
        let (near, far) = tokio::io::duplex(FORWARD_BUFFER);
        let (mut source, mut sink) = tokio::io::split(far);
        let send = async move {
            let mut buffer = vec![0; FORWARD_BUFFER];
            while let Ok(length @ 1..) = source.read(&mut buffer).await {
                outgoing.input(&buffer[..length]).await;
            }
        };
        let receive = async move {
            // The data's channel starts with the port's number. Errors have another channel, and close the connection.
            let mut port_bytes = 2;
            while let Some(Ok(message)) = incoming.next().await {
                let Message::Binary(bytes) = message else { continue };
                if bytes.first() == Some(&INPUT) {
                    let data = bytes.get(1 + std::mem::take(&mut port_bytes)..).unwrap_or_default();
                    sink.write_all(data).await.ok()?;
                }
            }
            Some(())
        };
        tokio::spawn(async { drop(futures::future::select(Box::pin(send), Box::pin(receive)).await) });
        Ok(near)
    }
}

impl Outgoing {
    pub async fn input(&mut self, bytes: &[u8]) {
        self.send(INPUT, bytes).await;
    }

    pub async fn end_input(&mut self) {
        self.send(CLOSE, &[INPUT]).await;
    }

    pub async fn resize(&mut self, columns: u16, rows: u16) {
        self.send(SIZE, serde_json::json!({"Width": columns, "Height": rows}).to_string().as_bytes()).await;
    }

    pub async fn ping(&mut self, payload: &'static [u8]) {
        let _ = self.sink.send(Message::Ping(payload.into())).await;
    }

    async fn send(&mut self, stream: u8, bytes: &[u8]) {
        let _ = self.sink.send(Message::Binary([&[stream], bytes].concat().into())).await;
    }
}

impl Incoming {
    pub async fn next(&mut self) -> Frame {
        loop {
            let bytes = match self.0.next().await {
                Some(Ok(Message::Binary(bytes))) if bytes.len() > 1 => bytes,
                Some(Ok(Message::Pong(payload))) => return Frame::Pong(payload),
                Some(Ok(Message::Close(_))) | None => return Frame::Lost("the connection was closed".to_owned()),
                Some(Err(error)) => return Frame::Lost(error.to_string()),
                Some(Ok(_)) => continue,
            };
            return match bytes[0] {
                1 => Frame::Output(Channel::Stdout, bytes.slice(1..)),
                2 => Frame::Output(Channel::Stderr, bytes.slice(1..)),
                _ => match super::parse::<Object>(&bytes[1..]) {
                    Ok(status) if status.at("status").text() == "Success" => Frame::End,
                    Ok(status) => Frame::Lost(status.at("message").text().to_owned()),
                    Err(error) => Frame::Lost(error.to_string()),
                },
            };
        }
    }
}
