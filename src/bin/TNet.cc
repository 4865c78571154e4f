#include "cli/tnet/programs.h"

int main(int argc, char** argv) { return senone::RunTNet(senone::TnetDevice::kCpu, argc, argv); }
