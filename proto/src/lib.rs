//! The gRPC protocol that Trapline nodes speak, generated from the `.proto` files in this crate.
//!
//! Those files are the reference. They only grow: no field is renumbered, removed or given another
//! meaning.

/// The package `trapline.v1`.
#[allow(missing_docs, clippy::all, clippy::semicolon_if_nothing_returned, reason = "generated")]
pub mod v1 {
    include!("trapline.v1.rs");

    /// The newest protocol version that these definitions describe.
    pub const VERSION: u32 = 1;
    /// Every [`Feature`] that these definitions describe.
    pub const FEATURES: u64 = Feature::Confirm as u64
        | Feature::Guard as u64
        | Feature::Calls as u64
        | Feature::Notes as u64;
    /// The largest encoded [`Frame`], in bytes.
    pub const MAX_FRAME_SIZE: usize = 1024 * 1024;
    /// The metadata key under which an admin call shows that it belongs to a session.
    pub const CALL_KEY: &str = "trapline-call-bin";
    /// The metadata key under which an admin call repeats the proof that it logged in with.
    pub const PROOF_KEY: &str = "trapline-proof-bin";
    /// The path of the call that carries everything between two nodes.
    pub const JOIN_PATH: &str = "/trapline.v1.Distribution/Join";

    /// Makes that call, and gives the other node's frames.
    pub async fn join<T>(
        client: &mut tonic::client::Grpc<T>,
        frames: impl tonic::IntoStreamingRequest<Message = Frame>,
    ) -> Result<tonic::Streaming<Frame>, tonic::Status>
    where
        T: tonic::client::GrpcService<tonic::body::Body, ResponseBody: Send + 'static>,
        <T::ResponseBody as tonic::codegen::Body>::Error: Into<tonic::codegen::StdError>,
    {
        client.ready().await.map_err(|error| tonic::Status::from_error(error.into()))?;
        let path = tonic::codegen::http::uri::PathAndQuery::from_static(JOIN_PATH);
        let (request, codec) =
            (frames.into_streaming_request(), tonic_prost::ProstCodec::default());
        Ok(client.streaming(request, path, codec).await?.into_inner())
    }
}
