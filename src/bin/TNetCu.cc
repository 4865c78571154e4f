#include "cli/tnet/programs.h"

int main(int argc, char** argv) { return senone::RunTNet(senone::TnetDevice::kGpu, argc, argv); }
