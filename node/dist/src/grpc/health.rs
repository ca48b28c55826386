//! The standard gRPC health service. It needs no cookie, and tells nothing but whether the node is
//! stopping.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, future};
use tokio::time::{Instant, sleep_until};
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::{self, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};
use trapline_runtime::Node;
use trapline_runtime::internal::dist::core;

/// The empty name stands for the node as a whole.
const SERVICES: [&str; 3] = ["", "trapline.v1.Distribution", "trapline.v1.Admin"];
const REQUEST_SIZE: usize = 1024;

pub(super) struct Health {
    node: Node,
    /// When a watch ends in good order, shortly before the handshake timeout closes its socket.
    deadline: Instant,
}

impl Health {
    pub(super) fn server(node: Node, deadline: Instant) -> HealthServer<Self> {
        HealthServer::new(Self { node, deadline }).max_decoding_message_size(REQUEST_SIZE)
    }

    fn status(&self, request: &HealthCheckRequest) -> ServingStatus {
        match SERVICES.contains(&request.service.as_str()) {
            false => ServingStatus::ServiceUnknown,
            true if self.node.is_stopping() => ServingStatus::NotServing,
            true => ServingStatus::Serving,
        }
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match self.status(request.get_ref()) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("there is no such service")),
            status => Ok(Response::new(response(status))),
        }
    }

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let (first, node) = (self.status(request.get_ref()), self.node.clone());
        let next = async move {
            match first {
                ServingStatus::Serving => core(&node).stopping().await,
                _ => future::pending().await,
            }
            ServingStatus::NotServing
        };
        let changes = stream::once(next).chain(stream::pending());
        let all = stream::iter([first]).chain(changes.take_until(sleep_until(self.deadline)));
        Ok(Response::new(all.map(response).map(Ok).boxed()))
    }
}

fn response(status: ServingStatus) -> HealthCheckResponse {
    HealthCheckResponse { status: status.into() }
}
