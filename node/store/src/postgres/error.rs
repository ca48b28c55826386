//! The faults behind the server's errors and the driver's.

use std::error::Error;
use std::{io, iter};

use crate::Fault;
use crate::database::Failure;

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        // The server's further details may quote an entity's state.
        if let Some(error) = error.as_db_error() {
            return Failure::new(fault_of(error.code().code()), error.message());
        }
        let causes = || iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let is_network =
            error.is_closed() || (causes().any(|cause| cause.is::<io::Error>()) && !is_tls(&error));
        let detail = causes().map(ToString::to_string).collect::<Vec<_>>().join(": ");
        Failure::new(if is_network { Fault::Unreachable } else { Fault::Other }, detail)
    }
}

/// Whether rustls refused the server, or the server refused rustls.
pub(super) fn is_tls(error: &tokio_postgres::Error) -> bool {
    let cause = error
        .source()
        .and_then(|cause| cause.downcast_ref::<io::Error>())
        .and_then(io::Error::get_ref);
    cause.is_some_and(|cause| cause.is::<rustls::Error>())
}

fn fault_of(sqlstate: &str) -> Fault {
    match sqlstate {
        // lock_not_available, deadlock_detected, serialization_failure
        "55P03" | "40P01" | "40001" => Fault::Locked,
        // disk_full
        "53100" => Fault::Full,
        // read_only_sql_transaction
        "25006" => Fault::ReadOnly,
        // too_many_connections
        "53300" => Fault::Unreachable,
        // The classes of broken connections, and of shutdowns and cancelled statements.
        _ if sqlstate.starts_with("08") || sqlstate.starts_with("57") => Fault::Unreachable,
        _ => Fault::Other,
    }
}
