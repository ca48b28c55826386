//! Checks the login and the size of each admin request, before it is decoded.

use std::sync::Arc;

use http::{HeaderMap, Request};
use hyper::body::Incoming;
use tonic::Status;
use tonic::body::Body;
use tonic::metadata::MetadataMap;
use trapline_proto::v1::{CALL_KEY, PROOF_KEY};
use trapline_runtime::internal::dist::Piece;

use super::commands::Commands;
use super::login::Logins;
use super::{LOGIN_SIZE, Sessions};
use crate::grpc::AdminHandler;
use crate::grpc::accept::AcceptedSocket;
use crate::grpc::http2::{HttpResult, peek_length};

/// Room in a request for what goes with a message of the largest size.
const ENVELOPE_SIZE: usize = 64 * 1024;

/// The admin service of one socket.
pub(crate) struct AdminService(Commands);

impl AdminService {
    pub(crate) fn new(socket: Arc<AcceptedSocket>, sessions: Arc<Sessions>) -> Self {
        let node = socket.endpoint.node.clone();
        Self(Commands { node, logins: Logins::new(socket, sessions) })
    }

    /// Whether a request comes from a client that is logged in. The socket alone wouldn't show that,
    /// since an HTTP/2 proxy may put several clients on one.
    fn is_logged_in(&self, headers: &HeaderMap) -> bool {
        let (logins, metadata) = (&self.0.logins, MetadataMap::from_headers(headers.clone()));
        let value = |key| metadata.get_bin(key)?.to_bytes().ok();
        if let Some(token) = value(CALL_KEY) {
            let session = logins.sessions.verify(&token, logins.socket.io.binding());
            return session.map(|session| logins.keep_socket_for(session)).is_some();
        }
        (logins.of_socket.get().zip(value(PROOF_KEY))).is_some_and(|(session, proof)| {
            !session.ended.initialized() && session.challenge.verify(&proof).is_ok()
        })
    }
}

impl AdminHandler for AdminService {
    /// The login is checked here, on the headers, so that no command can forget it and no
    /// unauthenticated request is decoded.
    async fn handle(&self, request: Request<Incoming>) -> HttpResult {
        let uri = request.uri().clone();
        let method = uri.path().strip_prefix("/trapline.v1.Admin/").unwrap_or_default();
        if let "Session" | "Login" = method {
            return Ok(self.0.serve(method, LOGIN_SIZE, request.map(Body::new)).await);
        }
        if !self.is_logged_in(request.headers()) {
            return Ok(Status::unauthenticated("log in first").into_http());
        }
        let endpoint = &self.0.logins.socket.endpoint;
        let size = endpoint.profile.max_message_size.saturating_add(ENVELOPE_SIZE);
        let (head, body) = request.into_parts();
        let (length, body) = peek_length(body).await;
        // Decoding a request copies it, hence twice its length. One that is too long is refused
        // unread.
        let _permit = match (Piece::HUGE..=size).contains(&length) {
            true => endpoint.huge_bodies.acquire(2 * length).await,
            false => None,
        };
        Ok(self.0.serve(method, size, Request::from_parts(head, Body::new(body))).await)
    }
}
