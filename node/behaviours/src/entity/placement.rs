//! Which node should own a shard: rendezvous hashing.
//!
//! Each node has a weight for each shard, and the heaviest gets it. So all nodes agree without talking, a
//! node that joins takes its share and moves nothing else, and one that leaves spreads only its own.

/// For each of `shards`, the index of its node among `nodes`.
pub(super) fn place<'a>(
    kind: &str,
    shards: usize,
    nodes: impl Iterator<Item = &'a String>,
) -> Vec<Option<usize>> {
    let hash = |text: &str| u64::from(crc32fast::hash(text.as_bytes()));
    let seeds: Vec<_> = nodes.map(|node| mix(hash(node) << 32 | hash(kind))).collect();
    let heaviest = |shard| (0..seeds.len()).max_by_key(|&node| mix(seeds[node] ^ shard));
    (0..shards as u64).map(heaviest).collect()
}

/// SplitMix64's finaliser. Two builds in one cluster must agree, so it is no library's hash.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
