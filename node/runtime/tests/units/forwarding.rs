//! Guards of calls whose `Reply` has passed to another node.

use std::num::NonZeroU32;
use std::sync::Arc;

use tokio::runtime::Handle;
use trapline_runtime::internal::dist::{Settings, Signal, core, start_simulated};
use trapline_term::Ref;
use trapline_types::Cause;

#[tokio::test]
async fn a_release_leaves_nothing_of_a_guard() {
    let name = |name: &str| name.parse().unwrap();
    let (settings, tokio) = (Settings::default(), Handle::current());
    let node = start_simulated(name("b@h"), NonZeroU32::MIN, settings, tokio, &|task| task);
    let [caller, holder] = ["a@h", "c@h"].map(|other| core(&node).peer(name(other)).unwrap());
    let alias = Ref::new(caller.name().atom(), 1, &[1]).unwrap();
    let unguarded = Arc::strong_count(&holder);
    holder.guard(alias);
    assert_eq!(Arc::strong_count(&holder), unguarded + 1);

    caller.deliver([Signal::Release { alias }]);
    assert_eq!(Arc::strong_count(&holder), unguarded);
    let buffered = caller.counters().buffered;
    holder.down(Cause::Disconnected);
    assert_eq!(caller.counters().buffered, buffered, "the call was refused after its release");
}
