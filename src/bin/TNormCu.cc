#include "cli/tnet/programs.h"

int main(int argc, char** argv) { return senone::RunTNorm(senone::TnetDevice::kGpu, argc, argv); }
