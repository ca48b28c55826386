//! Puts large signals back together.
//!
//! At most [`Piece::STREAMS`] bodies are under way, each within the message size limit and only
//! one of them [huge](Piece::HUGE).

use trapline_runtime::Cause;
use trapline_runtime::internal::dist::{Piece, Signal};

use crate::protocol::{extend_towards, violation};

/// The large signals that one connection has begun to receive.
#[derive(Debug)]
pub struct Reassembly {
    max_size: usize,
    partial: Vec<Partial>,
}

#[derive(Debug)]
struct Partial {
    stream: u64,
    signal: Signal,
    size: usize,
    body: Vec<u8>,
}

impl Reassembly {
    /// Takes bodies of up to `max_size` bytes.
    pub fn new(max_size: usize) -> Self {
        Self { max_size, partial: Vec::new() }
    }

    /// The bytes of memory that unfinished bodies hold.
    pub fn held(&self) -> usize {
        self.partial.iter().map(|partial| partial.body.capacity()).sum()
    }

    /// The stream and the size of the huge body that is under way.
    pub fn huge(&self) -> Option<(u64, usize)> {
        let huge = self.partial.iter().find(|partial| partial.size > Piece::HUGE)?;
        Some((huge.stream, huge.size))
    }

    /// Takes the next piece, and gives the signal that it completes.
    pub fn handle(&mut self, piece: Piece) -> Result<Option<Signal>, Cause> {
        match piece {
            Piece::Whole(signal) => Ok(Some(signal)),
            Piece::Start { stream, signal, size } => {
                self.start(stream, signal, size).map(|()| None)
            }
            Piece::Chunk { stream, bytes } => self.append(stream, &bytes),
        }
    }

    fn start(&mut self, stream: u64, mut signal: Signal, size: usize) -> Result<(), Cause> {
        if !signal.body_mut().is_some_and(|body| body.is_empty()) {
            return Err(violation("a large signal has no empty body for its chunks"));
        }
        if !(1..=self.max_size).contains(&size) {
            let limit = self.max_size;
            return Err(violation(format!("a body of {size} bytes is not within 1 to {limit}")));
        }
        if self.partial.iter().any(|partial| partial.stream == stream) {
            return Err(violation("two large signals share a stream"));
        }
        if self.partial.len() == Piece::STREAMS || (size > Piece::HUGE && self.huge().is_some()) {
            return Err(violation("too many large signals are under way"));
        }
        self.partial.push(Partial { stream, signal, size, body: Vec::new() });
        Ok(())
    }

    fn append(&mut self, stream: u64, bytes: &[u8]) -> Result<Option<Signal>, Cause> {
        let index = self.partial.iter().position(|partial| partial.stream == stream);
        let index = index.ok_or_else(|| violation("a chunk belongs to no large signal"))?;
        let Partial { size, body, .. } = &mut self.partial[index];
        if !(1..=Piece::CHUNK.min(*size - body.len())).contains(&bytes.len()) {
            return Err(violation("a chunk is empty, too long, or runs past its body's end"));
        }
        extend_towards(body, bytes, *size);
        if body.len() < *size {
            return Ok(None);
        }
        let Partial { mut signal, body, .. } = self.partial.swap_remove(index);
        if let Some(empty) = signal.body_mut() {
            *empty = body;
        }
        Ok(Some(signal))
    }
}
