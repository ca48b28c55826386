//! The length that gRPC puts before each message. tonic allocates that much as soon as it has read
//! it, so these look at it first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Incoming;
use tonic::Status;
use tonic::body::Body;

use crate::hub::wire::STRANGERS_ALLOWANCE;

/// Finds the prefixes in a body, however its frames cut it.
#[derive(Default)]
struct Scanner {
    prefix: Vec<u8>,
    /// The bytes of the current message that are still to come.
    left: usize,
}

impl Scanner {
    /// The greatest length that the next bytes announce.
    fn scan(&mut self, mut bytes: &[u8]) -> usize {
        let mut greatest = 0;
        loop {
            let passed = self.left.min(bytes.len());
            self.left -= passed;
            let Some((&byte, rest)) = bytes[passed..].split_first() else { return greatest };
            bytes = rest;
            self.prefix.push(byte);
            if let [_compressed, a, b, c, d] = self.prefix[..] {
                self.prefix.clear();
                self.left = u32::from_be_bytes([a, b, c, d]) as usize;
                greatest = greatest.max(self.left);
            }
        }
    }
}

/// A body that fails if a stranger announces more than it would be let to send.
pub(super) fn vetted(body: Incoming, is_proved: Arc<AtomicBool>) -> Body {
    let mut stranger = Some((is_proved, Scanner::default()));
    let frames = BodyStream::new(body).map(move |frame| {
        let frame = frame.map_err(|error| Status::from_error(error.into()))?;
        stranger.take_if(|(is_proved, _)| is_proved.load(Relaxed));
        if let (Some((_, scanner)), Some(bytes)) = (&mut stranger, frame.data_ref())
            && scanner.scan(bytes) > STRANGERS_ALLOWANCE
        {
            return Err(Status::out_of_range("a step of the handshake is too long"));
        }
        Ok(frame)
    });
    Body::new(StreamBody::new(frames))
}

/// The length that a body's first frame announces, and the whole body.
pub(crate) async fn peek(mut body: Incoming) -> (usize, Body) {
    let first = body.frame().await;
    let bytes = first.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
    let length = bytes.map_or(0, |bytes| Scanner::default().scan(bytes));
    (length, Body::new(StreamBody::new(stream::iter(first).chain(BodyStream::new(body)))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_is_found_wherever_frames_cut_it() {
        let body = [0, 0, 0, 0, 2, 255, 255, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 255];
        for size in 1..=body.len() {
            let mut scanner = Scanner::default();
            assert_eq!(body.chunks(size).map(|frame| scanner.scan(frame)).max(), Some(65536));
        }
    }
}
