%% The servers that a peer has without being told to start them: rex, net_kernel and global.
-module(dist_kernel_servers).
-export([main/1]).

main(Peer) ->
    show("block_call, as first contact", rpc:block_call(Peer, lists, sum, [[1, 2]])),
    show("multicall", rpc:multicall([node(), Peer], lists, sum, [[1, 2]])),
    show("async_call", rpc:yield(rpc:async_call(Peer, lists, sum, [[1, 2]]))),
    show("sbcast to nobody", rpc:sbcast([Peer], nobody, lost) =:= {[], [Peer]}),
    show("is_auth", gen_server:call({net_kernel, Peer}, {is_auth, node()})),
    show("global:sync", global:sync()),
    show("a global name", global:register_name(main, self())),
    %% A hidden node takes no part in global.
    Expected = case nodes() of [Peer] -> self(); [] -> undefined end,
    show("the peer knows it", erpc:call(Peer, global, whereis_name, [main]) =:= Expected).

show(Label, Value) -> io:format("~s: ~0p~n", [Label, Value]).
