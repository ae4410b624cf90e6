from .acoustic.model import Model as Model
from .data.corpus import Problem as Problem
from .data.corpus import read_corpus as read_corpus
from .data.lexicon import Lexicon as Lexicon
from .errors import FileError as FileError
from .errors import LimitError as LimitError
from .errors import MismatchError as MismatchError
from .errors import OptionError as OptionError
from .errors import WfstAsrError as WfstAsrError
from .features.mfcc import MfccOptions as MfccOptions
from .features.mfcc import compute_mfcc as compute_mfcc
from .graph.build import build_graph as build_graph
from .graph.graph import Graph as Graph
from .graph.transducers import Transducers as Transducers
from .lattice.archive import load_lattices as load_lattices
from .lattice.archive import save_lattices as save_lattices
from .lattice.hypothesis import Hypothesis as Hypothesis
from .lattice.hypothesis import Span as Span
from .lattice.lattice import Lattice as Lattice
from .lm.ngram import NgramModel as NgramModel
from .recognizer import Recognizer as Recognizer
from .recognizer import Result as Result
from .scoring import score as score
from .search.decoder import Decoder as Decoder
from .search.options import SearchOptions as SearchOptions
from .train.recipes import train_model as train_model

__version__: str
