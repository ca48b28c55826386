//! The surveys that `top` draws.

use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tonic::Streaming;
use trapline_proto::v1 as pb;
use trapline_runtime::Cause;

use super::{Client, Error};
use crate::protocol::violation;

/// A series of surveys, in which the node remembers the last one.
#[derive(Debug)]
pub struct Surveys<'a> {
    client: &'a Client,
    request: pb::SurveyRequest,
    /// Whether the request for the next answer has been sent.
    asked: bool,
    requests: mpsc::Sender<pb::SurveyRequest>,
    answers: Streaming<pb::SurveyResponse>,
}

impl Client {
    /// Begins a series of surveys, each with the first `limit` processes in each order.
    pub async fn surveys(&self, limit: u32) -> Result<Surveys<'_>, Error> {
        let request = pb::SurveyRequest { limit };
        let (requests, mut queued) = mpsc::channel(1);
        // The node takes up a call only when its first message comes.
        let all = stream::iter([request]).chain(stream::poll_fn(move |cx| queued.poll_recv(cx)));
        let answers = self.answer(self.rpc.clone().survey(self.request(all)).await)?;
        Ok(Surveys { client: self, request, asked: true, requests, answers })
    }
}

impl Surveys<'_> {
    /// Takes the next survey, and reads its JSON as a `T`.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        if !std::mem::take(&mut self.asked) {
            // If the call has ended, its answers say why.
            let _ = self.requests.send(self.request).await;
        }
        let json = self.answer().await?.json;
        serde_json::from_str(&json).map_err(|error| self.client.lost(violation(error.to_string())))
    }

    /// Waits, between two surveys, for the node to go away.
    pub async fn lost(&mut self) -> Error {
        match self.answer().await {
            Ok(_) => self.client.lost(violation("it sent a survey that was not asked for")),
            Err(error) => error,
        }
    }

    async fn answer(&mut self) -> Result<pb::SurveyResponse, Error> {
        let answer = self.answers.message().await.map_err(|status| self.client.error(&status))?;
        answer.ok_or_else(|| self.client.lost(Cause::Closed("the node ended the call".into())))
    }
}
