#include "cli/tnet/programs.h"

int main(int argc, char** argv) { return senone::RunTRecurrentCu(argc, argv); }
