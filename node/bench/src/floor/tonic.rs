//! Items in batches on one two-way gRPC stream. Trapline's `.proto` lends it its types.

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt, future};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tonic::server::Grpc;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Request, Response, Status, Streaming, client};
use tonic_prost::ProstCodec;
use tower::service_fn;
use trapline_proto::v1::signal::Kind;
use trapline_proto::v1::{Chunk, Frame, Signal, join};

use super::Link;

const BATCH: usize = 256;
const BATCH_BYTES: usize = 64 * 1024;
const WINDOW: u32 = 1 << 20;
const HTTP2_FRAME: u32 = 128 * 1024;

pub(crate) struct Tonic {
    requests: mpsc::Sender<Frame>,
    answers: Streaming<Frame>,
    batch: Vec<Signal>,
}

/// An answer has its count as `stream`.
fn signal(stream: u64, data: Bytes) -> Signal {
    Signal { kind: Some(Kind::Chunk(Chunk { stream, data })), ..Signal::default() }
}

fn chunks(frame: Frame) -> impl Iterator<Item = Chunk> {
    let chunk = |signal: Signal| if let Kind::Chunk(it) = signal.kind? { Some(it) } else { None };
    frame.signals.into_iter().filter_map(chunk)
}

async fn count(
    request: Request<Streaming<Frame>>,
) -> Result<Response<BoxStream<'static, Result<Frame, Status>>>, Status> {
    let mut count = 0;
    let answers = request.into_inner().try_filter_map(move |frame| {
        let mut signals = Vec::new();
        for chunk in chunks(frame) {
            match chunk.data.is_empty() {
                true => signals.push(signal(count, Bytes::new())),
                false => count += 1,
            }
        }
        future::ok((!signals.is_empty()).then(|| Frame { signals, ..Frame::default() }))
    });
    Ok(Response::new(answers.boxed()))
}

impl Link for Tonic {
    async fn serve(listener: TcpListener) -> Result<()> {
        let service = service_fn(|request| async {
            let mut rpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(usize::MAX);
            Ok::<_, Status>(rpc.streaming(service_fn(count), request).await)
        });
        let server = Server::builder()
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .max_frame_size(HTTP2_FRAME);
        let sockets = TcpIncoming::from(listener).with_nodelay(Some(true));
        Ok(server.serve_with_incoming(service, sockets).await?)
    }

    async fn connect(address: &str) -> Result<Self> {
        let channel = Endpoint::try_from(format!("http://{address}"))?.connect().await?;
        let (requests, mut queued) = mpsc::channel(4);
        let outbound = stream::poll_fn(move |cx| queued.poll_recv(cx));
        let answers = join(&mut client::Grpc::new(channel), outbound).await?;
        Ok(Self { requests, answers, batch: Vec::new() })
    }

    async fn send(&mut self, item: Bytes) -> Result<()> {
        let is_urgent = !(1..BATCH_BYTES).contains(&item.len());
        self.batch.push(signal(0, item));
        if is_urgent || self.batch.len() == BATCH {
            let signals = std::mem::take(&mut self.batch);
            self.requests.send(Frame { signals, ..Frame::default() }).await?;
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<u64> {
        self.send(Bytes::new()).await?;
        let answer = self.answers.message().await?.and_then(|frame| chunks(frame).next());
        Ok(answer.context("the peer did not answer")?.stream)
    }
}
