//! The limit on repeated log lines.

use std::time::Duration;

use trapline_runtime::internal::dist::LogThrottle;

#[tokio::test(start_paused = true)]
async fn one_line_a_second_passes_with_the_count_of_those_held_back() {
    let throttle = LogThrottle::default();
    assert_eq!([(); 3].map(|()| throttle.allow()), [Some(0), None, None]);
    tokio::time::advance(Duration::from_secs(1)).await;
    assert_eq!([(); 2].map(|()| throttle.allow()), [Some(2), None]);
}
