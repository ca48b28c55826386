//! Tells the bytes of HTTP/2's DATA frames from its pings and window updates, which a proxy sends
//! whether or not the node behind it is alive.

/// What a client sends before its first frame.
const PREFACE: usize = 24;
const DATA: u8 = 0;

/// Follows the frames in one direction of a socket, however reads cut them.
#[derive(Default)]
pub(crate) struct Framing {
    header: Vec<u8>,
    /// The bytes of the current frame that are still to come.
    left: usize,
    is_data: bool,
}

impl Framing {
    pub(super) fn of_client() -> Self {
        Self { left: PREFACE, ..Self::default() }
    }

    /// Whether any of the next bytes is the payload of a DATA frame.
    pub(super) fn has_data(&mut self, mut bytes: &[u8]) -> bool {
        let mut found = false;
        loop {
            let passed = self.left.min(bytes.len());
            self.left -= passed;
            found |= self.is_data && passed > 0;
            let Some((&byte, rest)) = bytes[passed..].split_first() else { return found };
            bytes = rest;
            self.header.push(byte);
            if let [a, b, c, kind, _flags, _, _, _, _] = self.header[..] {
                self.header.clear();
                (self.left, self.is_data) =
                    (u32::from_be_bytes([0, a, b, c]) as usize, kind == DATA);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_payload_of_a_data_frame_counts() {
        let window_update = [0, 0, 4, 8, 0, 0, 0, 0, 1, 0, 0, 0, 5];
        let data = [0, 0, 2, DATA, 0, 0, 0, 0, 1, 0, 0];
        let bytes = [&[0; PREFACE][..], &window_update, &data, &window_update].concat();
        let mut framing = Framing::of_client();
        let found: Vec<_> =
            (0..bytes.len()).filter(|&at| framing.has_data(&bytes[at..=at])).collect();
        assert_eq!(found, [46, 47]);
    }
}
