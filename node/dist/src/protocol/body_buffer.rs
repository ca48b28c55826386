//! How the buffer of a body that comes in parts grows: with the bytes that have come, and not with
//! the size that the peer has announced.

/// How far a buffer may run ahead of its bytes. Every step may copy them, so the steps are long.
const GROWTH: usize = 4;

/// Appends `bytes` to a body that is expected to reach `size`, which must leave room for them.
pub(crate) fn extend_towards(body: &mut Vec<u8>, bytes: &[u8], size: usize) {
    let length = body.len() + bytes.len();
    if length > body.capacity() {
        // The steps are counted back from the end, so that the last one copies little.
        let mut capacity = size;
        while capacity.div_ceil(GROWTH) >= length.max(2) {
            capacity = capacity.div_ceil(GROWTH);
        }
        body.reserve_exact(capacity - body.len());
    }
    body.extend_from_slice(bytes);
}
