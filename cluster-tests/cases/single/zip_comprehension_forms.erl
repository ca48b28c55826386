%% Zipped binary comprehensions with filters, inner and outer generators, calls, bits and long results.
-module(zip_comprehension_forms).
-export([main/0, id/1]).

main() ->
    [Few, Many] = ?MODULE:id([[1, 2, 3], lists:seq(1, 3000)]),
    show(<< <<(A + B)>> || A <- Few && B <- Few, A =/= 2 >>),
    show(<< <<A, B, C>> || A <- Few && B <- Few, C <- [7, 8] >>),
    show(<< <<A, B, C>> || C <- [7, 8], A <- Few && B <- Few >>),
    show(<< <<(?MODULE:id(A)):3, B:2>> || A <- Few && B <- Few >>),
    show(<< <<A>> || A <- [] && _ <- [] >>),
    Long = << <<A:16, (collected(B)):16>> || A <- Many && B <- Many >>,
    show(Long =:= list_to_binary([<<A:16, A:16>> || A <- Many])),
    Short = << <<A>> || A <- Few && _ <- Few >>,
    show({<<Short/binary, 4>>, <<Short/binary, 5>>, Short, #{Short => found}, erlang:phash2(Short)}).

collected(N) ->
    N rem 100 =:= 0 andalso erlang:garbage_collect(self(), [{type, minor}]),
    N.

id(X) -> X.

show(Term) -> io:format("~w~n", [Term]).
