int halve(int new) { return new / 2; }
