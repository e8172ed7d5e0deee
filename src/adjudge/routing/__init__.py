"""Which vote to buy next: a joint model of the votes, the value of one more, and the calls."""
