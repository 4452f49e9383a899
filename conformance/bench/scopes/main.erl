-module(main).
-export([main/0]).
-define(SIZE, 10).

main() ->
    io:format("~b~n", [rounds(0, 0)]).

rounds(?SIZE, Total) ->
    Total;
rounds(Round, Total) ->
    Children = [spawn_monitor(fun() -> exit({done, Round + I}) end) || I <- [0, 1, 2, 3]],
    Results = [receive {'DOWN', Ref, _, _, {done, N}} -> N end || {_, Ref} <- Children],
    rounds(Round + 1, Total + lists:sum(Results)).
