%% A socket's links are those of a port: its owner can give one up, and others can make one.
-module(tcp_links).
-export([main/0]).

main() ->
    process_flag(trap_exit, true),
    Self = self(),
    Unlinked = left_by(fun(S) -> unlink(S) end),
    show({unlinked, is_open(Unlinked), erlang:port_info(Unlinked, links)}),
    show({closed, gen_tcp:close(Unlinked), is_open(Unlinked)}),
    show({linked_again, ends(left_by(fun(S) -> unlink(S), link(S) end))}),

    Own = listen(),
    show({own, has_link(Own), unlink(Own), has_link(Own)}),
    exit(Own, boom),
    show({unlinked_owner, ends(Own), signal(Own, 0)}),

    Kept = listen(),
    run(fun() -> link(Kept) end),
    show({normal_exit_of_link, is_open(Kept), erlang:port_info(Kept, links) =:= {links, [Self]}}),
    run(fun() -> link(Kept), unlink(Kept), exit(boom) end),
    show({crash_after_unlink, is_open(Kept)}),
    run(fun() -> link(Kept), exit(boom) end),
    show({crash_of_link, signal(Kept, 5000), is_open(Kept)}),

    Owner = spawn(fun() -> Self ! {socket, listen()}, receive Why -> exit(Why) end end),
    Other = receive {socket, S} -> S end,
    show({other, link(Other), has_link(Other)}),
    Owner ! boom,
    show({crash_of_owner, signal(Other, 5000), has_link(Other)}),

    Given = listen(),
    Heir = spawn(fun() -> receive stop -> ok end end),
    erlang:port_connect(Given, Heir),
    show({connected, has_link(Given)}),
    Heir ! stop,
    show({exit_of_heir, signal(Given, 5000)}).

listen() ->
    {ok, Socket} = gen_tcp:listen(0, [{ip, loopback}]),
    Socket.

left_by(Fun) ->
    run(fun() -> Socket = listen(), Fun(Socket), exit(Socket) end).

run(Fun) ->
    {_, Ref} = spawn_monitor(Fun),
    receive {'DOWN', Ref, _, _, Why} -> Why end.

ends(Socket) ->
    Ref = monitor(port, Socket),
    receive {'DOWN', Ref, _, _, _} -> true after 5000 -> false end.

signal(Socket, Time) ->
    receive {'EXIT', Socket, Why} -> Why after Time -> none end.

is_open(Socket) -> erlang:port_info(Socket, id) =/= undefined.

has_link(Socket) -> lists:member(Socket, element(2, process_info(self(), links))).

show(Term) -> io:format("~w~n", [Term]).
