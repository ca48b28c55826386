%% spawn_request to another node: replies, tags, options that the peer judges, and abandoning.
%% Also setting the group leader of a remote process.
-module(dist_requests).
-export([main/1]).

-define(NOBODY, 'nobody@127.0.0.1').

main(Peer) ->
    process_flag(trap_exit, true),
    Me = self(),
    Exit = fun(Node, Options) -> spawn_request(Node, erlang, exit, [done], Options) end,
    show("reply, then DOWN", take(2, Exit(Peer, [monitor]))),
    show("tags", take(2, Exit(Peer, [{reply_tag, {my, 1}}, {monitor, [{tag, gone}]}]))),
    show("link", take(2, Exit(Peer, [link]))),
    show("no reply", take(1, Exit(Peer, [monitor, {reply, no}]))),
    show("error_only", take(1, Exit(Peer, [monitor, {reply, error_only}]))),
    [show({bad, Option}, take(1, Exit(Peer, [monitor, link, Option])))
     || Option <- [hurry, {reply, maybe_not}, {priority, urgent}, {min_heap_size, many},
                   {monitor, [loud]}]],
    show("unreachable", take(1, Exit(?NOBODY, [monitor, link]))),
    Exit(?NOBODY, [{reply, success_only}]),
    show("not a list", attempt(fun() -> Exit(Peer, link) end)),
    show("improper arguments", attempt(fun() -> spawn_request(Peer, m, f, [a | b], []) end)),
    show("a reply option in spawn_opt",
         attempt(fun() -> spawn_opt(Peer, erlang, node, [], [{reply, no}]) end)),

    Flags = fun() ->
        {max_heap_size, #{size := Size}} = process_info(self(), max_heap_size),
        exit({Size, process_info(self(), [priority, message_queue_data])})
    end,
    Options = [{priority, low}, {max_heap_size, 100000}, {message_queue_data, off_heap}],
    show("options", take(1, spawn_request(Peer, Flags, [monitor, {reply, no} | Options]))),

    Echo = fun() -> receive {To, Value} -> To ! Value end, timer:sleep(infinity) end,
    Aliased = spawn_request(Peer, Echo, [{monitor, [{alias, reply_demonitor}]}]),
    Child = receive {spawn_reply, Aliased, ok, Pid} -> Pid end,
    Child ! {Aliased, {Aliased, answer}},
    show("the request is an alias", take(1, Aliased)),
    show("which ended its monitor", demonitor(Aliased, [info])),
    show("too late to abandon", spawn_request_abandon(Aliased)),

    group_leader(Me, Child),
    show("group_leader/2", erpc:call(Peer, erlang, process_info, [Child, group_leader])
                           =:= {group_leader, Me}),

    show("abandoning is all or nothing", lists:usort([abandon(Peer) || _ <- lists:seq(1, 200)])),
    timer:sleep(100),
    show("left over", mailbox()).

%% Either nothing more is heard of the request, or its reply is there and its monitor fires.
abandon(Peer) ->
    Request = spawn_request(Peer, erlang, exit, [done], [monitor]),
    erlang:yield(),
    case spawn_request_abandon(Request) of
        true -> true;
        false ->
            receive {spawn_reply, Request, ok, _} -> ok after 0 -> error(no_reply) end,
            receive {'DOWN', Request, process, _, done} -> true after 30000 -> false end
    end.

take(Count, Request) -> [plain(next(), Request) || _ <- lists:seq(1, Count)].

plain(Request, Request) -> request;
plain(Pid, _) when is_pid(Pid) -> pid;
plain(Tuple, Request) when is_tuple(Tuple) ->
    list_to_tuple([plain(Part, Request) || Part <- tuple_to_list(Tuple)]);
plain(Other, _) -> Other.

next() -> receive Msg -> Msg after 30000 -> timeout end.

mailbox() -> receive Msg -> [Msg | mailbox()] after 0 -> [] end.

attempt(Fun) -> try {returned, Fun()} catch Class:Why -> {Class, Why} end.

show(Label, Value) -> io:format("~0p: ~0p~n", [Label, Value]).
