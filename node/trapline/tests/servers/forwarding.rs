//! A call that one server passes on to another.

use std::time::Duration;

use trapline::{Addr, CallError, Forward, Handled, Never, Node, Process, Server, Term, To};

use crate::support::{Fixture, term};
use crate::test_server::{Call, Cast, Kind, TestServerAddr, job, server};

everywhere!(
    the_second_server_answers_the_first_caller,
    r2_a_call_that_is_lost_behind_the_first_server_fails_at_once,
);

struct Front(TestServerAddr);

impl Server for Front {
    type Call = Call;
    type Cast = Never;
    type Info = Never;

    async fn handle_call(&mut self, call: Call, _: &Process<Never>) -> Handled {
        self.0.forward(call).await;
        Ok(())
    }
}

/// A server on `host`, and one on `b` that forwards to it.
async fn chain(s: &Fixture, host: &Node) -> (Addr<To<Front>>, TestServerAddr) {
    let back = s.b.spawn_on(host.name(), server(Kind::Plain, s.journal(), None)).await.unwrap();
    let front = Front(back.clone());
    (s.a.addr(s.b.spawn(|p: Process<To<Front>>| front.serve(p))), back)
}

async fn the_second_server_answers_the_first_caller(s: Fixture) {
    for host in [&s.a, &s.b, &s.cluster.start("c")] {
        let (front, back) = chain(&s, host).await;
        let (kept, _) = tokio::join!(biased; front.ask(Call::Keep), async {
            assert_eq!(front.ask(|reply| Call::Do(job(0, "next"), reply)).await, Ok(1));
            back.cast(Cast::AnswerKept(7)).await;
        });
        assert_eq!(kept, Ok(7));

        // An Erlang caller may have any tag.
        let caller = s.a.mailbox::<Term>();
        let request = (term("do"), Term::from_value(&job(0, "raw")).unwrap());
        let call = Term::from((term("'$gen_call'"), (caller.pid(), term("tag")), request));
        s.a.addr(&front).send(call).await;
        assert_eq!(caller.receive().timeout(Duration::from_secs(9)).await, Ok(term("{tag,2}")));
    }
}

async fn r2_a_call_that_is_lost_behind_the_first_server_fails_at_once(s: Fixture) {
    let c = s.cluster.start("c");
    for host in [&s.a, &s.b, &c] {
        let (front, _) = chain(&s, host).await;
        // It is dropped, then its holder crashes, and then there is nobody to take it.
        for call in [Call::Ignore, Call::Panic, Call::Keep] {
            assert_eq!(front.ask(call).await, Err(CallError::Unanswered));
        }
    }
    let (front, _) = chain(&s, &c).await;
    let (kept, ()) = tokio::join!(front.ask(Call::Keep), async {
        s.cluster.idle().await;
        s.cluster.crash("c");
    });
    let unreachable = front.ask(Call::Keep).await;
    assert_eq!([kept, unreachable], [Err(CallError::Unanswered), Err(CallError::Unanswered)]);
}
