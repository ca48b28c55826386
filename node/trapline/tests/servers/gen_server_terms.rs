//! Servers and their clients speak the terms of Erlang's `gen_server` and `sys`.

use futures_util::future::join;
use serde::{Deserialize, Serialize};
use trapline::{
    Addr, CallError, Handled, Mailbox, Never, Process, Reply, SendFailure, Server, ServerMessage,
    Term, To, atom,
};

use crate::support::{Fixture, Journal, term};

everywhere!(
    a_server_answers_each_form_of_from_as_gen_reply_does,
    a_server_takes_every_shape_of_request,
    a_server_answers_system_messages_as_sys_does,
    a_client_sends_what_gen_server_and_sys_expect,
    an_untyped_request_arrives_unchanged,
    a_call_may_be_nothing_but_its_reply,
    a_reply_in_the_wrong_place_is_an_error_for_the_caller,
    malformed_messages_are_dropped_and_the_server_goes_on,
);

#[derive(Serialize, Deserialize)]
enum Request {
    Size(Reply<u32>),
    Add(u32, u32, Reply<u32>),
    Scale { reply: Reply<u32>, by: u32 },
    Count(std::collections::BTreeMap<u32, u32>, Reply<u32>),
    Misplaced(Reply<u32>, u32),
}

struct Sums(Journal);

impl Server for Sums {
    type Call = Request;
    type Cast = Term;
    type Info = Term;

    async fn handle_call(&mut self, request: Request, _: &Process<Term>) -> Handled {
        match request {
            Request::Size(reply) | Request::Misplaced(reply, _) => reply.send(0).await,
            Request::Add(a, b, reply) => reply.send(a + b).await,
            Request::Scale { reply, by } => reply.send(10 * by).await,
            Request::Count(map, reply) => reply.send(map.len().try_into()?).await,
        }
        Ok(())
    }

    async fn handle_cast(&mut self, cast: Term, _: &Process<Term>) -> Handled {
        self.0.write(format!("cast {cast}"));
        Ok(())
    }

    async fn handle_info(&mut self, info: Term, _: &Process<Term>) -> Handled {
        self.0.write(format!("info {info}"));
        Ok(())
    }
}

/// A client that has only terms, as an Erlang process does.
struct Raw {
    mailbox: Mailbox<Term>,
    server: Addr<Term>,
}

impl Raw {
    fn of_sums(s: &Fixture) -> Self {
        let journal = s.journal();
        let server = s.b.spawn(|p: Process<To<Sums>>| Sums(journal).serve(p));
        Self { mailbox: s.a.mailbox(), server: s.a.addr(&server) }
    }

    async fn send(&self, label: &str, tag: &Term, request: &str) {
        let from = Term::tuple([self.mailbox.pid().into(), tag.clone()]);
        self.server.send(Term::tuple([term(label), from, term(request)])).await;
    }

    async fn assert_answers(&self, label: &str, tag: &Term, request: &str, answer: &str) {
        self.send(label, tag, request).await;
        assert_eq!(self.mailbox.receive().await, Ok(Term::tuple([tag.clone(), term(answer)])));
    }
}

async fn a_server_answers_each_form_of_from_as_gen_reply_does(s: Fixture) {
    let raw = Raw::of_sums(&s);
    let alias = raw.mailbox.alias();
    let by_alias = Term::improper_list([atom!("alias").into()], Term::from_value(&alias).unwrap());
    let nested = Term::improper_list([by_alias.clone()], term("extra"));
    for tag in [&s.a.make_ref().into(), &term("any_tag"), &by_alias, &nested] {
        raw.assert_answers("'$gen_call'", tag, "{add,1,2}", "3").await;
    }
    // These two answers went to the alias and not to the pid, so they end with it.
    raw.mailbox.unalias(&alias);
    for tag in [&by_alias, &nested] {
        raw.send("'$gen_call'", tag, "size").await;
    }
    raw.assert_answers("'$gen_call'", &term("last"), "size", "0").await;
}

async fn a_server_takes_every_shape_of_request(s: Fixture) {
    let (raw, tag) = (Raw::of_sums(&s), s.a.make_ref().into());
    for (request, answer) in [
        ("size", "0"),
        ("{add,1,2}", "3"),
        ("{scale,#{by => 4}}", "40"),
        ("{count,#{1 => 2}}", "1"),
    ] {
        raw.assert_answers("'$gen_call'", &tag, request, answer).await;
    }
    for message in ["{'$gen_cast',{a,1}}", "{b,2}", "{system,metric,units}"] {
        raw.server.send(term(message)).await;
    }
    assert_eq!(s.written().await, ["cast {a,1}", "info {b,2}", "info {system,metric,units}"]);
}

async fn a_server_answers_system_messages_as_sys_does(s: Fixture) {
    let (raw, tag) = (Raw::of_sums(&s), s.a.make_ref().into());
    let end = s.watch(&raw.server).await;
    for (request, answer) in [
        ("suspend", "ok"),
        ("get_state", "{ok,undefined}"),
        ("resume", "ok"),
        ("dance", "{error,{unknown_system_msg,dance}}"),
        ("{terminate,{shutdown,why}}", "ok"),
    ] {
        raw.assert_answers("system", &tag, request, answer).await;
    }
    assert_eq!(end.receive().await, Ok(term("{shutdown,why}").into()));
}

/// Takes `{Label, {Pid, [alias|Ref]}, Request}`, and answers as `gen:reply` does.
async fn play_server(server: &Mailbox<Term>, label: &str, request: &str, answer: &str) {
    let message = server.receive().await.unwrap();
    let (seen_label, (_, tag), seen): (Term, (trapline::Pid, Term), Term) = message.to().unwrap();
    assert_eq!((seen_label, seen), (term(label), term(request)));
    let trapline::term::View::List(mut list) = tag.as_ref().view() else { panic!("{tag}") };
    assert!(list.next().is_some_and(|head| head == atom!("alias")));
    let alias = trapline::Dest::Alias(list.rest().as_reference().unwrap());
    server.node().addr(alias).send((tag.clone(), term(answer))).await;
}

async fn a_client_sends_what_gen_server_and_sys_expect(s: Fixture) {
    let server = s.b.mailbox::<Term>();
    let client = s.a.addr::<To<Sums>>(&server);
    for (call, request) in [
        (Request::Size as fn(_) -> _, "size"),
        (|reply| Request::Add(1, 2, reply), "{add,1,2}"),
        (|reply| Request::Scale { reply, by: 4 }, "{scale,#{by => 4}}"),
        (|reply| Request::Count([(1, 2)].into(), reply), "{count,#{1 => 2}}"),
    ] {
        let serving = play_server(&server, "'$gen_call'", request, "7");
        assert_eq!(join(client.ask(call), serving).await.0, Ok(7));
    }
    let system = |request, answer| play_server(&server, "system", request, answer);
    assert_eq!(join(client.suspend(), system("suspend", "ok")).await.0, Ok(()));
    assert_eq!(join(client.resume(), system("resume", "ok")).await.0, Ok(()));
    assert_eq!(join(client.get_state(), system("get_state", "{ok,[1]}")).await.0, Ok(term("[1]")));
    let statistics = system("{debug,{statistics,get}}", "{ok,no_statistics}");
    assert_eq!(join(client.ready(), statistics).await.0, Ok(()));

    client.cast(term("{a,1}")).await;
    client.notify(term("{b,2}")).await;
    assert_eq!(server.receive().await, Ok(term("{'$gen_cast',{a,1}}")));
    assert_eq!(server.receive().await, Ok(term("{b,2}")));

    let ending = async {
        system("{terminate,normal}", "ok").await;
        server.send_exit(&server, trapline::Reason::NORMAL).await;
    };
    assert_eq!(join(client.stop(), ending).await.0, Ok(()));
}

async fn an_untyped_request_arrives_unchanged(s: Fixture) {
    type Untyped = ServerMessage<(Term, Reply<Term>), Never, Never>;
    struct Mirror;

    impl Server for Mirror {
        type Call = (Term, Reply<Term>);
        type Cast = Never;
        type Info = Never;

        async fn handle_call(
            &mut self,
            (request, reply): Self::Call,
            _: &Process<Never>,
        ) -> Handled {
            reply.send(request).await;
            Ok(())
        }
    }

    let mirror = s.a.addr::<Untyped>(&s.b.spawn(|p| Mirror.serve(p)));
    for request in ["a", "{}", "{a}", "{a,b}", "{a,b,c}", "[a]", "#{reply => 1}", "{a,#{b => 1}}"] {
        assert_eq!(mirror.ask(|reply| (term(request), reply)).await, Ok(term(request)));
    }
}

async fn a_call_may_be_nothing_but_its_reply(s: Fixture) {
    #[derive(Serialize, Deserialize)]
    struct Next(Reply<u32>);
    struct Counter(u32);

    impl Server for Counter {
        type Call = Next;
        type Cast = Never;
        type Info = Never;

        async fn handle_call(&mut self, Next(reply): Next, _: &Process<Never>) -> Handled {
            self.0 += 1;
            reply.send(self.0).await;
            Ok(())
        }
    }

    let counter = s.b.spawn(|p| Counter(0).serve(p));
    assert_eq!(s.a.addr::<To<Counter>>(&counter).ask(Next).await, Ok(1));
    let raw = Raw { mailbox: s.a.mailbox(), server: s.a.addr(&counter) };
    raw.assert_answers("'$gen_call'", &term("tag"), "{}", "2").await;
}

async fn a_reply_in_the_wrong_place_is_an_error_for_the_caller(s: Fixture) {
    let server = s.b.mailbox::<Term>();
    let answer = s.a.addr::<To<Sums>>(&server).ask(|reply| Request::Misplaced(reply, 1)).await;
    let Err(CallError::NotDelivered(SendFailure::Unsendable(why))) = answer else {
        panic!("{answer:?}")
    };
    assert!(why.to_string().contains("must be its last field"), "{why}");
}

async fn malformed_messages_are_dropped_and_the_server_goes_on(s: Fixture) {
    let (raw, tag) = (Raw::of_sums(&s), s.a.make_ref().into());
    for message in ["{'$gen_call',nobody,size}", "{'$gen_call',{1,2},size}"] {
        raw.server.send(term(message)).await;
    }
    for request in ["{size}", "{add,1}", "{}", "#{}"] {
        raw.send("'$gen_call'", &tag, request).await;
    }
    raw.assert_answers("'$gen_call'", &tag, "{add,2,2}", "4").await;
    assert_eq!(s.b.status().corrupt_dropped, 6);
}
