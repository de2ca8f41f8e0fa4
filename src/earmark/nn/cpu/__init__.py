"""The network's heavy operations as compiled CPU kernels, with their gradients.

Each kernel takes one clip, laid out bin × channel × frame, on one thread. Clips or their bins are spread over the
cores, and no sum is, so a clip's result depends neither on its batch nor on the number of threads.
"""
