#include "cli/tnet/programs.h"

int main(int argc, char** argv) { return senone::RunTFeaCat(senone::TnetDevice::kCpu, argc, argv); }
