//! What stands between a socket and the admin commands.

use std::convert::Infallible;
use std::sync::Arc;

use http::{HeaderMap, Request, Response};
use hyper::body::Incoming;
use tonic::Status;
use tonic::body::Body;
use tonic::metadata::MetadataMap;
use tower_service::Service as _;
use trapline_proto::v1::admin_server::AdminServer;
use trapline_proto::v1::{CALL_KEY, PROOF_KEY};
use trapline_runtime::internal::Piece;

use super::LOGIN_SIZE;
use super::commands::Commands;
use super::login::Logins;
use crate::grpc::accept::Accepted;
use crate::grpc::prefix;

/// Room in a request for what goes with a message of the largest size.
const ENVELOPE_SIZE: usize = 64 * 1024;

/// The admin service of one socket.
pub(crate) struct Gate(Arc<Commands>);

impl Gate {
    pub(crate) fn new(socket: Arc<Accepted>) -> Self {
        Self(Arc::new(Commands { node: socket.hub.node.clone(), logins: Logins::new(socket) }))
    }

    /// Serves a request. The check is made here, on the headers, so that no command can forget it
    /// and no stranger's request is decoded.
    pub(crate) async fn handle(
        &self,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let server = AdminServer::from_arc(self.0.clone());
        if let "/trapline.v1.Admin/Session" | "/trapline.v1.Admin/Login" = request.uri().path() {
            return server.max_decoding_message_size(LOGIN_SIZE).call(request).await;
        }
        if !self.admits(request.headers()) {
            return Ok(Status::unauthenticated("log in first").into_http());
        }
        let hub = &self.0.logins.socket.hub;
        let size = hub.profile.max_message_size.saturating_add(ENVELOPE_SIZE);
        let (head, body) = request.into_parts();
        let (length, body) = prefix::peek(body).await;
        // Decoding a request copies it. One that is too long is refused without being read.
        let _room = match (Piece::HUGE..=size).contains(&length) {
            true => hub.intake.room_for(2 * length).await,
            false => None,
        };
        server.max_decoding_message_size(size).call(Request::from_parts(head, body)).await
    }

    /// Whether a request comes from a client that is logged in. The socket alone wouldn't show that,
    /// since an HTTP/2 proxy may put several clients on one.
    fn admits(&self, headers: &HeaderMap) -> bool {
        let (logins, metadata) = (&self.0.logins, MetadataMap::from_headers(headers.clone()));
        let value = |key| metadata.get_bin(key)?.to_bytes().ok();
        if let Some(token) = value(CALL_KEY) {
            let socket = &logins.socket;
            let session = socket.hub.admins.redeem(&token, socket.wire.binding());
            return session.map(|session| logins.host(session)).is_some();
        }
        (logins.of_socket.get().zip(value(PROOF_KEY))).is_some_and(|(session, proof)| {
            !session.ended.initialized() && session.challenge.verify(&proof).is_ok()
        })
    }
}
