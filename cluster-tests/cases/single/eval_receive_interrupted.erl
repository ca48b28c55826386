%% Whatever happens while a message is being matched, the mailbox and what was kept of it stay whole.
-module(eval_receive_interrupted).
-export([main/0]).

main() ->
    show(collected, fun(M) -> garbage_collect(), third(M) end),
    show(preempted, fun(M) -> erlang:yield(), third(M) end),
    show(caught, fun(M) -> try error(M) catch error:Again -> third(Again) end end),
    show(listed, fun(M) -> {message_queue_len, 4} = process_info(self(), message_queue_len), third(M) end),
    fill(),
    Long = receive {N, List} when length(List) > 500 -> N end,
    io:format("~w ~w~n", [Long, drain()]).

show(Label, Match) ->
    fill(),
    Taken = prim_eval:'receive'(Match, 0),
    garbage_collect(),
    io:format("~w: ~w ~w~n", [Label, summary(Taken), drain()]).

fill() -> [self() ! {N, lists:seq(1, 200 * N)} || N <- [1, 2, 3, 4]].

third({3, _} = Message) -> Message;
third(_) -> nomatch.

summary({N, List}) -> {N, lists:sum(List)}.

drain() -> receive Message -> [summary(Message) | drain()] after 0 -> [] end.
