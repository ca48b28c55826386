%% Makes calls, on either runtime, and drops from their results what Erlang leaves open.
-module(outcomes).
-export([of_calls/3]).

-spec of_calls(module(), atom(), [[term()]]) -> [{term()} | {atom(), term()}].
of_calls(Module, Function, Calls) ->
    [
        try
            {call(Module, Function, [prepare(Arg) || Arg <- Args])}
        catch
            Class:Reason -> {Class, Reason}
        end
     || Args <- Calls
    ].

%% Each runtime has to make its own opaque values.
prepare({'$call', Module, Function, Args}) ->
    case apply(Module, Function, [prepare(Arg) || Arg <- Args]) of
        {ok, Value} -> Value;
        Value -> Value
    end;
prepare(Arg) ->
    Arg.

call(Module, Function, Args) ->
    settle(Module, Function, Args, apply(Module, Function, Args)).

%% The order of a map's entries.
settle(maps, keys, _, Keys) ->
    {length(Keys), maps:from_keys(Keys, [])};
settle(maps, values, _, Values) ->
    lists:sort(Values);
settle(maps, to_list, _, Entries) ->
    {length(Entries), maps:from_list(Entries)};
settle(maps, iterator, [_, Order], Iterator) when Order =/= undefined ->
    maps:to_list(Iterator);
settle(maps, iterator, Args, Iterator) ->
    settle(maps, to_list, Args, maps:to_list(Iterator));
settle(erts_internal, cmp_term, _, Order) ->
    max(-1, min(1, Order));
%% The same, in an encoding. And how well it is compressed.
settle(erlang, term_to_binary, [Term], Binary) ->
    settle(erlang, term_to_binary, [Term, []], Binary);
settle(erlang, term_to_binary, [_, Options], Binary) ->
    IsOpen = lists:any(fun(Key) -> proplists:is_defined(Key, Options) end, [compressed, local]),
    {binary_to_term(Binary), IsOpen orelse lists:sort(binary_to_list(Binary))};
settle(erlang, term_to_iovec, Args, Binaries) ->
    settle(erlang, term_to_binary, Args, iolist_to_binary(Binaries));
settle(erlang, external_size, [Term | Options], Size) ->
    Plain = [proplists:delete(compressed, List) || List <- Options],
    lists:member(local, lists:append(Options)) orelse Size >= byte_size(apply(erlang, term_to_binary, [Term | Plain]));
%% Where data is cut, and how it nests.
settle(erlang, iolist_to_iovec, _, Binaries) ->
    {lists:all(fun is_binary/1, Binaries), iolist_to_binary(Binaries)};
settle(unicode, _, _, {error, Converted, Rest}) ->
    {error, Converted, leaves(Rest)};
settle(binary, referenced_byte_size, [Binary], Size) ->
    Size >= bit_size(Binary) div 8;
%% A node's number in an identifier.
settle(erlang, Function, _, Text) when
    Function =:= pid_to_list; Function =:= port_to_list; Function =:= ref_to_list
->
    {Start, Rest} = lists:splitwith(fun(C) -> C =/= $< end, Text),
    {Start, lists:dropwhile(fun(C) -> C =/= $. end, Rest)};
settle(erlang, list_to_pid, _, Pid) ->
    {node(Pid) =:= node(), pid_to_list(Pid)};
settle(erlang, list_to_port, _, Port) ->
    {node(Port) =:= node(), port_to_list(Port)};
settle(erlang, list_to_ref, _, Reference) ->
    {node(Reference) =:= node(), ref_to_list(Reference)};
%% Opaque values.
settle(erlang, Function, _, Context) when Function =:= md5_init; Function =:= md5_update ->
    erlang:md5_final(Context);
settle(binary, compile_pattern, _, {Kind, _}) ->
    Kind;
settle(re, compile, Args, {ok, Compiled}) ->
    settle(re, import, Args, Compiled);
settle(re, import, _, {re_pattern, Groups, Unicode, Crlf, _}) ->
    {Groups, Unicode, Crlf};
settle(re, import, _, {re_exported_pattern, _, Source, Options, _}) ->
    {Source, Options};
%% The wording and the place of an error depend on the version of PCRE2.
settle(re, _, _, {error, {Message, Position}}) when is_list(Message), is_integer(Position) ->
    refused;
settle(re, _, _, {error, {compile, {Message, Position}}}) when is_list(Message), is_integer(Position) ->
    {compile, refused};
settle(_, _, _, Result) ->
    Result.

leaves([]) -> [];
leaves([Head | Tail]) -> leaves(Head) ++ leaves(Tail);
leaves(Binary) when is_binary(Binary) -> [{byte, Byte} || <<Byte>> <= Binary];
leaves(Other) -> [Other].
