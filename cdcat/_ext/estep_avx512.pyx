include "estep.pyx"
