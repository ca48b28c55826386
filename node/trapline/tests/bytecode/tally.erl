%% A server for Rust to call and supervise.
-module(tally).
-behaviour(gen_server).
-export([start_link/1, init/1, handle_call/3, handle_cast/2, terminate/2]).

-type state() :: {pid(), integer()}.

%% Witness is told when the server terminates.
-spec start_link(pid() | ignore | refuse) -> gen_server:start_ret().
start_link(Witness) -> gen_server:start_link(?MODULE, Witness, []).

-spec init(pid() | ignore | refuse) -> {ok, state()} | {error, refused} | ignore.
init(ignore) -> ignore;
init(refuse) -> {error, refused};
init(Witness) ->
    process_flag(trap_exit, true),
    {ok, {Witness, 0}}.

-spec handle_call(get, gen_server:from(), state()) -> {reply, integer(), state()}.
handle_call(get, _, {_, Sum} = State) -> {reply, Sum, State}.

-spec handle_cast(integer() | hang, state()) -> {noreply, state()} | {stop, term(), state()}.
handle_cast(hang, {Witness, _}) ->
    Witness ! hanging,
    receive after infinity -> ok end;
handle_cast(More, State) when More < 0 -> {stop, {shutdown, negative}, State};
handle_cast(More, {Witness, Sum}) -> {noreply, {Witness, Sum + More}}.

-spec terminate(term(), state()) -> term().
terminate(Reason, {Witness, _}) -> Witness ! {terminated, Reason}.
