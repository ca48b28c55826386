%% A server whose version is chosen when it is compiled. `code_change` makes its state a map.
-module(tally).
-behaviour(gen_server).

-export([start/0, linger/0, closure/0, around/1]).
-export([init/1, handle_call/3, handle_cast/2, code_change/3]).

-ifndef(VERSION).
-define(VERSION, 1).
-endif.

-spec start() -> gen_server:start_ret().
start() -> gen_server:start({local, tally}, ?MODULE, 0, []).

%% Stays in the version that it starts in.
-spec linger() -> ok.
linger() -> receive stop -> ok end.

-spec around(fun(() -> T)) -> {T}.
around(Fun) -> {Fun()}.

-spec closure() -> fun(() -> integer()).
closure() -> fun() -> ?VERSION end.

-spec init(integer()) -> {ok, integer()}.
init(Count) -> {ok, Count}.

-spec handle_call(add, gen_server:from(), State) -> {reply, {integer(), State}, State}.
handle_call(add, _From, State) ->
    Next = add(State),
    {reply, {?VERSION, Next}, Next}.

-spec handle_cast(term(), State) -> {noreply, State}.
handle_cast(_, State) -> {noreply, State}.

-spec code_change(term(), integer(), term()) -> {ok, map()}.
code_change(_Old, Count, Extra) -> {ok, #{count => Count, extra => Extra}}.

add(#{count := Count} = State) -> State#{count := Count + ?VERSION};
add(Count) -> Count + ?VERSION.
