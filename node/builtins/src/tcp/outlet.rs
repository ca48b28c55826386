//! What a node's stop does with a connection.

use std::net::SocketAddr;

use trapline_runtime::internal::Outlet;

use super::Error;
use super::connection::{Connection, State};
use super::title::Device;

impl Outlet for Connection {
    fn close(&self) {
        Device::close(self);
    }

    fn flush_some(&self) -> usize {
        let State { stream: Some(stream), output, .. } = &mut *self.state.lock() else { return 0 };
        output.write_now(stream);
        output.len()
    }

    fn unacknowledged(&self) -> usize {
        self.state.lock().unacknowledged()
    }

    fn abort(&self) {
        let mut state = self.state.lock();
        if let bytes @ 1.. = state.output.len()
            && let Some(stream) = state.stream.take()
        {
            let _ = stream.set_zero_linger();
            state.output.fail(Error::Unsent { bytes });
        }
    }

    fn is_lingering(&self) -> bool {
        self.state.lock().stream.is_some()
    }

    fn peer_addr(&self) -> SocketAddr {
        self.peer
    }
}
